"""What one marker's decision costs, in a small class and in a large one.

`python -m benchmarks.decisions` runs this alone. A decision is the form's way to a real
`grader review` and the next student's page coming back. Nine tenths of each synthetic class are
marked beforehand, so the marks on file grow with the class too.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from grader.model.report import CheckResult, Question, Report, ReviewReason, ShownCell
from grader.model.submission import Student
from grader.results.decision import Decision
from grader.results.folder import Results
from grader.results.journal import Journal

SIZES = (300, 3000)
DECISIONS = 25


def measure_decisions(sizes: Sequence[int] = SIZES, decisions: int = DECISIONS) -> dict[int, float]:
    """Give the median seconds of a decision, by the size of the class."""
    with tempfile.TemporaryDirectory(prefix="grader-decisions-") as scratch, ExitStack() as stack:
        markers = {}
        for size in sizes:
            folder = _write_class(Path(scratch, str(size)), size, max(size // 10, decisions + 1))
            markers[size] = _decisions(stack.enter_context(_server(folder)))
        # In turns, so that whatever else the machine does weighs on each class alike.
        turns = [{size: next(each) for size, each in markers.items()} for _ in range(decisions)]
    return {size: statistics.median(turn[size] for turn in turns) for size in sizes}


def _write_class(folder: Path, size: int, unmarked: int) -> Path:
    folder.mkdir()
    now = datetime.now(UTC)
    earlier = [
        Decision(
            student=f"synthetic-{number}",
            question="q2",
            action="mark",
            score=1.0,
            comment=f"Comment {number % 40}",
            at=now,
            work=f"work-{number}",
            points=2.0,
        )
        for number in range(unmarked, size)
    ]
    journal = Journal(folder)
    journal.append(journal.numbered("synthetic", earlier))
    with Results(folder).writing("synthetic") as writer:
        for number in range(size):
            writer.add(_report(number))
    return folder


def _report(number: int) -> Report:
    code = "\n".join(f"errors[{at}] = np.mean(y[:{number}] != guess) + {at}" for at in range(12))
    words = f"It overfits, for reason {number}."
    checked = CheckResult("Errors", 6, 4, "partial", f"Mistake {number % 7}")
    return Report(
        assignment="synthetic",
        title="A synthetic class",
        student=Student(f"synthetic-{number}"),
        status="needs_review",
        score=4.0,
        max_score=8.0,
        questions=(
            Question("q1", "Question 1", 6, 4, (checked,), (1,), code),
            Question(
                "q2", "Question 2", 2, 0, (CheckResult("Why", 2, 0, "pending"),), (2,), words, True
            ),
        ),
        concerns=(ReviewReason("A person has yet to mark this.", "q2"),),
        work_digest=f"work-{number}",
        own_code=(code,),
        cells=(ShownCell("code", code), ShownCell("markdown", words)),
    )


@contextmanager
def _server(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "grader", "review", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip() if server.stdout else ""
        finally:
            server.kill()


def _decisions(home: str) -> Iterator[float]:
    web = build_opener(ProxyHandler({}))
    with web.open(f"{home}mark?question=q2") as response:
        address, page = response.url, response.read().decode()
    while version := re.search(r'name="version" value="(\w+)"', page):
        form = {"action": "mark", "score": "1.5", "comment": "Nearly.", "version": version[1]}
        started = time.perf_counter()
        with web.open(address, urlencode(form).encode()) as response:
            address, page = response.url, response.read().decode()
        seconds = time.perf_counter() - started
        if 'id="saved"' not in page:
            raise SystemExit("A decision was not confirmed.")
        yield seconds


if __name__ == "__main__":
    costs = measure_decisions()
    for size, seconds in costs.items():
        print(f"{size:>6,} students: {1000 * seconds:.1f} ms a decision")
    print(f"{costs[SIZES[-1]] / costs[SIZES[0]]:.2f} times as much")
