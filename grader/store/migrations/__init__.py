"""Alembic's scripts. `versions` has one for each change of the schema."""
