"""The site's tables. Marks are not here: they are facts of each assignment's results folder.

A `body` is JSON, so a new field with a default needs no migration. Any other change here needs
one, and a higher `FORMAT`.
"""

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

FORMAT = 1

metadata = MetaData()

values = Table(
    "site_values",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

changes = Table(
    "site_changes",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

people = Table(
    "site_people",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("link", Text, nullable=False, unique=True),
    Column("team", Text, nullable=False, index=True),
    Column("body", Text, nullable=False),
)

hand_ins = Table(
    "site_hand_ins",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("receipt", Text, nullable=False, unique=True),
    Column("assignment", Text, nullable=False, index=True),
    Column("sender", ForeignKey(people.c.key), nullable=False),
    Column("team", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("file_name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("after_publishing", Boolean, nullable=False),
    # Only these ever change.
    Column("feedback_asked_at", Text),
    Column("headline", Text),
    Column("graded_with", Text),
    Column("status", Text),
    Column("score", Float),
)

# Who shares a hand-in. It is fixed when the work comes, so new groups leave old work alone.
members = Table(
    "site_members",
    metadata,
    Column("hand_in", ForeignKey(hand_ins.c.key), primary_key=True),
    Column("person", ForeignKey(people.c.key), primary_key=True),
    Index("site_members_by_person", "person"),
)

files = Table(
    "site_files",
    metadata,
    Column("hand_in", ForeignKey(hand_ins.c.key), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

feedback = Table(
    "site_feedback",
    metadata,
    Column("hand_in", ForeignKey(hand_ins.c.key), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

regrade_requests = Table(
    "site_regrade_requests",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("assignment", Text, nullable=False),
    Column("person", ForeignKey(people.c.key), nullable=False),
    Column("body", Text, nullable=False),
    Index("site_regrade_requests_by_person", "assignment", "person"),
)
