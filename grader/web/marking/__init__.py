"""The marking site, where people give marks."""
