"""From one submission to its Report, and from a class to a results folder."""
