import pytest
from msgspec.structs import replace
from stand_in_canvas import TOKEN, StandInCanvas
from synthetic_downloads import intake
from synthetic_reports import report, store
from typer.testing import CliRunner

from grader.cli import app
from grader.intake.pulled import read_list
from grader.lms.canvas import connection, push


class Instructor:
    """Runs the commands in this process, with synthetic reports in place of grading."""

    def __init__(self, canvas, folder):
        self.canvas, self.folder, self.results = canvas, folder / "in", folder / "results"

    def run(self, *arguments, answer=None, status=0):
        result = CliRunner().invoke(app, [*map(str, arguments)], answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    def pull(self, **options):
        return self.run("pull", self.canvas.address, "--out", self.folder, **options)

    def grade(self, *fields):
        """Pull, and give each student 10 of 10. `fields` changes the first students' reports."""
        self.pull()
        pulled = sorted(intake(self.folder).submissions, key=self._place)
        changes = [*fields, *[{}] * len(pulled)]
        reports = (
            replace(report(**{"origin": each.origin} | own), student=each.student)
            for each, own in zip(pulled, changes, strict=False)
        )
        store(self.results, *reports)

    def _place(self, submission):
        return [each.student for each in read_list(self.folder).students].index(submission.student)

    def push(self, *arguments, **options):
        return self.run("push", self.results, self.canvas.address, "--yes", *arguments, **options)


@pytest.fixture
def waits(monkeypatch):
    """Every wait that a command asks for. None is spent."""
    asked = []

    class Clock:
        sleep = staticmethod(lambda seconds: asked.append(seconds) if seconds else None)
        monotonic = staticmethod(lambda: sum(asked))

    monkeypatch.setattr(connection, "time", Clock)
    monkeypatch.setattr(push, "time", Clock)
    return asked


@pytest.fixture
def tls():
    """Plain HTTP, unless a test module gives a server's context."""


@pytest.fixture
def canvas(monkeypatch, waits, tls):
    monkeypatch.setenv("CANVAS_TOKEN", TOKEN)
    canvas = StandInCanvas(tls)
    yield canvas
    canvas.close()


@pytest.fixture
def instructor(canvas, tmp_path):
    return Instructor(canvas, tmp_path)


@pytest.fixture
def ada(canvas):
    """The synthetic student `quillada_4001`, who has handed in on time."""
    person = canvas.enrol("Ada Quill")
    canvas.hand_in(person, {"tiny.ipynb": b"first"})
    return person


@pytest.fixture
def ben(canvas, ada):
    """The same, as `reedben_4002`."""
    person = canvas.enrol("Ben Reed")
    canvas.hand_in(person, {"tiny.ipynb": b"other"})
    return person


@pytest.fixture
def team(canvas):
    canvas.assignment["group_category_id"] = 5
    members = [canvas.enrol(f"Synthetic {name}", group=1) for name in ("A", "B", "C")]
    canvas.hand_in(members[0], {"tiny.ipynb": b"ours"})
    return members
