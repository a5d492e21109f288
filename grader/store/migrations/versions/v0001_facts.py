"""Make the tables of assignments, students and facts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "assignments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("token", sa.Text, nullable=False),
        sa.Column("last_fact", sa.Integer, nullable=False),
    )
    op.create_table("students", sa.Column("id", sa.Integer, primary_key=True))
    op.create_table(
        "student_ids",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, primary_key=True),
        _key_to("student", primary_key=True),
        sa.Index("student_ids_by_student", "student_id"),
    )
    op.create_table(
        "labels",
        _key_to("assignment", primary_key=True),
        sa.Column("label", sa.Text, primary_key=True),
        _key_to("student", nullable=False),
        sa.Index("labels_by_student", "student_id"),
    )
    op.create_table(
        "shown",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    _fact_table("attempts", sa.Column("attempt", sa.Integer, nullable=False))
    _fact_table(
        "runs",
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("scored", sa.Boolean, nullable=False),
    )
    for name in ("enrolments", "renames", "late_policies", "extensions", "slip_counts"):
        _fact_table(name)
    for name in ("decisions", "items", "group_decisions", "exclusions", "audits", "opened_doubts"):
        _fact_table(name)


def _fact_table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        _key_to("assignment", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        _key_to("student"),
        *columns,
        sa.Column("body", sa.Text, nullable=False),
    )


def _key_to(what: str, **options: Any) -> sa.Column[int]:
    return sa.Column(f"{what}_id", sa.Integer, sa.ForeignKey(f"{what}s.id"), **options)
