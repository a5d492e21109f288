"""The errors that a user is meant to read."""


class GraderError(Exception):
    """The call or the course is wrong. The message names the file and the repair."""


class Unreadable(Exception):
    """A submission holds nothing that can be run. The message is for the student."""
