"""The database of `grader serve`: one for a course, on SQLite or PostgreSQL."""
