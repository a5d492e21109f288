"""From a results folder to the file that an LMS takes."""

from grader.export.upload import Upload, prepare

__all__ = ["Upload", "prepare"]
