"""Storage: the database and its migrations, and the files beside it. All SQL is here."""
