"""What runs from a released folder or a bundle, with no course at hand."""
