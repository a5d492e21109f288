"""Empty databases on the PostgreSQL server that GRADER_TEST_DATABASE names.

For example postgresql+psycopg:///postgres. Each test makes a database of its own, and drops it.
"""

import os
import secrets
from contextlib import contextmanager

import sqlalchemy as sa

SERVER = os.environ.get("GRADER_TEST_DATABASE")
KINDS = ["sqlite", "postgresql"] if SERVER else ["sqlite"]


@contextmanager
def empty_postgresql():
    name = f"grader_test_{secrets.token_hex(6)}"
    server = sa.create_engine(SERVER, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield server.url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
