"""The local web page where a person gives marks."""
