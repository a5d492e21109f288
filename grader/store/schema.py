"""The tables. One database may hold many assignments, on SQLite or on PostgreSQL.

Each kind of fact has a table, whose rows are never changed or deleted. A row holds its fact as
JSON in `body`, and repeats in columns what queries need. A change here needs a migration in
`migrations/versions`, and its name in `REVISION`.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from grader.model import facts
from grader.model.attempt import Attempt

REVISION = "0001"

metadata = MetaData()

assignments = Table(
    "assignments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # Random, so that an open site notices when the database has been made anew.
    Column("token", Text, nullable=False),
    Column("last_fact", Integer, nullable=False),
)

students = Table("students", metadata, Column("id", Integer, primary_key=True))

student_ids = Table(
    "student_ids",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("student_id", ForeignKey("students.id"), primary_key=True),
    Index("student_ids_by_student", "student_id"),
)

# Whom each id of an assignment's grades.csv stands for at present. It follows from the facts.
labels = Table(
    "labels",
    metadata,
    Column("assignment_id", ForeignKey("assignments.id"), primary_key=True),
    Column("label", Text, primary_key=True),
    Column("student_id", ForeignKey("students.id"), nullable=False),
    Index("labels_by_student", "student_id"),
)

# The cells and pictures of runs. They are large, and a regrade or a group mostly repeats them.
shown = Table(
    "shown",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


def _fact_table(name: str, *columns: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("assignment_id", ForeignKey("assignments.id"), primary_key=True),
        # Counts an assignment's facts of all kinds.
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("student_id", ForeignKey("students.id")),
        *columns,
        Column("body", Text, nullable=False),
    )


attempts = _fact_table("attempts", Column("attempt", Integer, nullable=False))
runs = _fact_table(
    "runs", Column("attempt", Integer, nullable=False), Column("scored", Boolean, nullable=False)
)

FACT_TABLES: dict[type[facts.Fact], Table] = {
    facts.Enrolment: _fact_table("enrolments"),
    facts.Rename: _fact_table("renames"),
    Attempt: attempts,
    facts.Run: runs,
    facts.LatePolicy: _fact_table("late_policies"),
    facts.Extension: _fact_table("extensions"),
    facts.SlipCount: _fact_table("slip_counts"),
    facts.Decision: _fact_table("decisions"),
    facts.Item: _fact_table("items"),
    facts.GroupDecision: _fact_table("group_decisions"),
    facts.Exclusion: _fact_table("exclusions"),
    facts.Audit: _fact_table("audits"),
    facts.Opened: _fact_table("opened_doubts"),
}
