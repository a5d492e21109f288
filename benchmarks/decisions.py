"""What one marker's decision costs in a small class and in a large one, and what an edit does.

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
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from msgspec.structs import replace

from grader.model.attempt import Attempt
from grader.model.facts import Enrolment, Item, Run
from grader.model.report import CheckResult, Question, Report, ReviewReason, ShownCell
from grader.model.submission import Student
from grader.results.answer_matching import evidence
from grader.results.gradebook import Gradebook

ITEM = Item(id="vague", question="q2", title="Why", text="Names no cause", points=-1)
SIZES = (300, 3000)
DECISIONS = 25
_WEB = build_opener(ProxyHandler({}))


def measure_decisions(sizes: Sequence[int] = SIZES, decisions: int = DECISIONS) -> dict[int, float]:
    """Give the median seconds of a decision, by the size of the class."""
    with tempfile.TemporaryDirectory(prefix="grader-decisions-") as scratch, ExitStack() as stack:
        markers = {}
        for size in sizes:
            folder = _write_class(Path(scratch, str(size)), size, max(size // 10, decisions + 1))
            markers[size] = _decisions(stack.enter_context(review_server(folder)))
        # In turns, so that whatever else the machine does weighs on each class alike.
        turns = [{size: next(each) for size, each in markers.items()} for _ in range(decisions)]
    return {size: statistics.median(turn[size] for turn in turns) for size in sizes}


def measure_edit(size: int = SIZES[-1]) -> tuple[float, float, float]:
    """Edit an item that nearly everyone has, while another marker goes on deciding.

    Gives the seconds until the edit is confirmed, those of the other marker's slowest decision,
    and those until every feedback page has it.
    """
    with tempfile.TemporaryDirectory(prefix="grader-edit-") as scratch:
        folder = _write_class(Path(scratch, "class"), size, unmarked=size // 10)
        with review_server(folder) as home, ThreadPoolExecutor(1) as editor:
            others, waits = _decisions(home), []
            next(others)
            form = {"action": "edit", "id": ITEM.id, "text": "Reworded", "points": "-2", "seen": 1}
            started = time.perf_counter()
            confirmed = editor.submit(timed_request, f"{home}rubric?question=q2", form)
            pages = [folder / f"feedback/synthetic-{n}.html" for n in range(size // 10, size)]
            while pages and time.perf_counter() - started < 600:
                waits += islice(others, 1)
                time.sleep(0.1)
                while pages and b"Reworded" in pages[-1].read_bytes():
                    pages.pop()
            if pages:
                raise SystemExit("The edit did not reach every page.")
            return confirmed.result()[0], max(waits), time.perf_counter() - started


def _write_class(folder: Path, size: int, unmarked: int) -> Path:
    (folder / "reports").mkdir(parents=True)
    book, runs = Gradebook(folder, "synthetic"), list(map(_report, range(size)))
    marks = (
        replace(
            evidence(run, run.questions[1], "Synthetic"),
            action="mark",
            score=1.0,
            items=(ITEM.id,),
            comment=f"Comment {number % 40}",
        )
        for number, run in enumerate(runs[unmarked:])
    )
    with book.locked():
        facts = ((Enrolment(r.student), Attempt(student=r.student.id), Run(1, r)) for r in runs)
        book.add(fact for each in facts for fact in each)
        book.save([ITEM, *marks])
    book.write_all()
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
def review_server(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "grader", "review", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server.stdout.readline().decode().strip() if server.stdout else ""
        finally:
            server.kill()


def timed_request(address: str, form: Mapping[str, object] | None = None) -> tuple[float, str, str]:
    """Give the seconds that a request takes, and the address and text of the page it ends on."""
    started = time.perf_counter()
    with _WEB.open(address, urlencode(form).encode() if form else None) as response:
        address, page = response.url, response.read().decode()
    return time.perf_counter() - started, address, page


def _decisions(home: str) -> Iterator[float]:
    _, address, page = timed_request(f"{home}mark?question=q2")
    while version := re.search(r'name="version" value="(\w+)"', page):
        form = {"action": "mark", "score": "1.5", "comment": "Nearly.", "version": version[1]}
        seconds, address, page = timed_request(address, form)
        if 'id="saved"' not in page:
            raise SystemExit("A decision was not confirmed.")
        yield seconds


if __name__ == "__main__":
    costs = measure_decisions()
    for size, seconds in costs.items():
        print(f"{size:>6,} students: {1000 * seconds:.1f} ms a decision")
    print(f"{costs[SIZES[-1]] / costs[SIZES[0]]:.2f} times as much")
    print(
        "An edit for {:,} students is confirmed in {:.2f} s. Another marker's slowest decision "
        "meanwhile takes {:.2f} s. Every page has it after {:.0f} s.".format(
            SIZES[-1] * 9 // 10, *measure_edit()
        )
    )
