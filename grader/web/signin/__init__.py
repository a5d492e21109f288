"""The ways in, a file for each."""
