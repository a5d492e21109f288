"""The pages on which an instructor runs the course."""
