"""The web pages: for students, for markers and for instructors."""
