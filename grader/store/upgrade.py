"""Make a database's schema, or bring it up to this release's."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from grader.errors import GraderError
from grader.store import schema

MIGRATIONS = Path(__file__).with_name("migrations")

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def revision_of(connection: Connection) -> str | None:
    """Name the schema that a database has. None if it is empty."""
    if not inspect(connection).has_table(_version.name):
        return None
    return connection.scalars(select(_version.c.version_num)).first()


def make_current(connection: Connection) -> None:
    """Create or migrate the schema, inside the caller's transaction."""
    revision = revision_of(connection)
    if revision is None:
        # Importing Alembic would delay each first run. A test shows that it comes to the same.
        schema.metadata.create_all(connection)
        _version.create(connection, checkfirst=True)
        connection.execute(_version.insert().values(version_num=schema.REVISION))
    elif revision > schema.REVISION:
        raise GraderError(
            f"{connection.engine.url.database} is of a later release. Upgrade notebook-grader."
        )
    elif revision != schema.REVISION:
        migrate(connection)


def migrate(connection: Connection) -> None:
    """Run every migration that the database lacks."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
