"""The database by itself. Each test runs on SQLite, and on GRADER_TEST_DATABASE if that is set."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from databases import KINDS, empty_postgresql
from msgspec.structs import replace
from synthetic_reports import report, unscored

from grader.errors import GraderError
from grader.model.attempt import Attempt
from grader.model.deadline import Deadline
from grader.model.facts import Enrolment, Extension, Item, LatePolicy, Rename, Run, SlipCount
from grader.model.report import Lateness, SlipDays
from grader.model.submission import Student
from grader.results.answer_matching import evidence
from grader.store import schema, upgrade
from grader.store.database import Behind, Database

DUE = datetime(2031, 2, 3, 23, 59, tzinfo=UTC)


@pytest.fixture(params=KINDS)
def engine(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    with (
        nullcontext(f"sqlite:///{tmp_path}/test.sqlite") if is_sqlite else empty_postgresql() as url
    ):
        options = {"connect_args": {"isolation_level": None}} if is_sqlite else {}
        engine = sa.create_engine(url, **options)
        yield engine
        engine.dispose()


@pytest.fixture
def database(engine):
    return Database(engine)


def facts_of(database, assignment="demo", after=0):
    return [fact for _, fact in database.facts(assignment, after)]


def rows(engine, query):
    with engine.connect() as connection:
        return connection.execute(query).all()


def test_every_kind_of_fact_comes_back_in_order(database):
    words = "Nul \0, 李雷, and '; DROP TABLE items"
    facts = [
        LatePolicy(Deadline(DUE, percent_per_day=10)),
        Enrolment(Student(words, "Ada", {"email": words})),
        Attempt(student=words, submitted_at=datetime(2031, 2, 4)),
        Extension(words, DUE, "Ann", DUE),
        SlipCount(words, Lateness(DUE, 60, 0.1), 0, SlipDays(3, 1, 2, 0.1)),
        Item(id="a", question="q1", text=words, points=-1, save=1),
        replace(evidence(report(words), None, "Ann"), comment=words, save=2),
        Rename(words, "ada", 3),
    ]
    assert database.assignments() == []
    database.add("demo", facts[:3], 0)
    database.add("demo", facts[3:], 3)
    assert (facts_of(database), facts_of(database, after=6)) == (facts, facts[6:])
    assert [(each.name, each.last_fact) for each in database.assignments()] == [("demo", 8)]


def test_every_attempt_and_run_is_kept_and_what_they_show_is_stored_once(database, engine):
    first = report(q1=4)
    check = replace(first.questions[0].checks[0], pictures=("data:image/png;base64,AAAA",))
    first = replace(first, questions=(replace(first.questions[0], checks=(check,)),))
    second, failed = replace(first, seconds=2), unscored(status="error")
    for at, each in enumerate((first, second, failed)):
        database.add("demo", [Attempt(student="ada", number=at + 1), Run(at + 1, each)], 2 * at)
    runs = [each for each in facts_of(database) if isinstance(each, Run)]
    assert [database.whole_report(each) for each in runs] == [second, failed]
    assert not (runs[0].report.cells or runs[0].report.questions[0].checks[0].pictures)
    for table in (schema.attempts, schema.runs):
        assert sorted(rows(engine, sa.select(table.c.attempt))) == [(1,), (2,), (3,)]
    assert len(rows(engine, sa.select(schema.shown.c.digest))) == 2


def test_assignments_share_their_students_by_sure_ids_alone(database, engine):
    one = [Student("ada", "Ada", {"email": "A@x", "sis": "1"}), Student("bo", "Bo", {"sis": "2"})]
    two = [Student("aq", "", {"email": "a@x"}), Student("bo", "Bo", {"moodle": "2"})]
    three = [Student("twin", "Ada", {"email": "a@x", "sis": "9"})]
    for name, students in (("one", one), ("two", two), ("three", three)):
        database.add(name, map(Enrolment, students), 0)
    database.add("two", [Rename("aq", "ada w")], 2)
    people = {}
    for key, label in rows(engine, sa.select(schema.labels.c.student_id, schema.labels.c.label)):
        people.setdefault(key, set()).add(label)
    assert sorted(map(sorted, people.values())) == [["ada", "ada w"], ["bo"], ["bo"], ["twin"]]
    assert facts_of(database, "one") == list(map(Enrolment, one))


def test_a_save_that_fails_half_way_stores_nothing(database):
    def broken():
        yield Enrolment(Student("bo"))
        raise KeyboardInterrupt

    for stored in ([], [Enrolment(Student("ada"))]):
        database.add("demo", stored, 0) if stored else None
        with pytest.raises(KeyboardInterrupt):
            database.add("demo", broken(), len(stored))
        assert sum(each.last_fact for each in database.assignments()) == len(stored)
    assert facts_of(database) == stored


def test_of_writers_who_saw_the_same_facts_only_one_gets_through(database):
    database.add("demo", [LatePolicy(None)], 0)

    def write(number):
        try:
            database.add("demo", [Enrolment(Student(f"s{number}"))], 1)
        except Behind:
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(8))) == 1
    assert len(facts_of(database)) == 2


def test_the_migrations_make_the_schema_that_a_new_database_gets(engine):
    with engine.begin() as connection:
        upgrade.migrate(connection)
        assert upgrade.revision_of(connection) == schema.REVISION
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    Database(engine).add("demo", [Enrolment(Student("ada"))], 0)


LATER = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", {current!r}
def upgrade():
    op.create_table("later", sa.Column("id", sa.Integer))
    assert {works}
"""


def test_a_later_release_migrates_whole_or_not_at_all_and_this_one_then_refuses(
    database, engine, tmp_path, monkeypatch
):
    database.add("demo", [Enrolment(Student("ada"))], 0)
    scripts, current = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "100%"), schema.REVISION
    with monkeypatch.context() as patch:
        patch.setattr(upgrade, "MIGRATIONS", scripts)
        patch.setattr(schema, "REVISION", "9000")
        (scripts / "versions/later.py").write_text(LATER.format(current=current, works=False))
        with pytest.raises(AssertionError):
            Database(engine).assignments()
        assert not sa.inspect(engine).has_table("later")
        (scripts / "versions/later.py").write_text(LATER.format(current=current, works=True))
        assert Database(engine).assignments()[0].last_fact == 1
        assert sa.inspect(engine).has_table("later")
    with pytest.raises(GraderError, match="later release"):
        Database(engine).assignments()


def test_a_file_is_whole_by_itself_and_uses_no_write_ahead_log(tmp_path):
    Database.in_file(tmp_path / "a?b #%.sqlite").add("demo", [LatePolicy(None)], 0)
    (file,) = tmp_path.iterdir()
    assert file.read_bytes()[18:20] == b"\1\1"  # The header says 2 for WAL.
    assert facts_of(Database.in_file(file.rename(tmp_path / "moved"))) == [LatePolicy(None)]


@pytest.mark.slow
def test_only_a_results_folder_needs_sqlalchemy_and_only_a_migration_alembic(tmp_path):
    script = """
import sys
import grader.cli, grader.runtime.session, grader.student.checking, grader.student.live
import grader.platforms.classroom50, grader.platforms.gradescope
assert "sqlalchemy" not in sys.modules
from synthetic_reports import report, store
from pathlib import Path
for _ in range(2):
    store(Path(sys.argv[1]), report())
assert "sqlalchemy" in sys.modules and "alembic" not in sys.modules
"""
    support = os.path.join(os.path.dirname(__file__), "../support")
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=support, check=True, timeout=120)
