"""Send marks and feedback to an LMS, as files or through Canvas's API."""
