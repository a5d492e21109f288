"""A loss is not final where the grader withheld something that the student's computer may have."""

import pytest
from room import assignment_of, marks, region
from running import linux_only, new_sandbox, printed, run_cells, sharing

from grader.notebook.file import Cell

pytestmark = pytest.mark.slow

WORD_LISTS = """
import os

os.path.exists("/no-such-place/settings")  # A harmless look, as libraries take when imported.

def words(name):
    for folder in ("/no-such-place", os.path.expanduser("~/word_lists")):
        if os.path.isdir(folder):
            return open(os.path.join(folder, name)).read().split()
    raise LookupError(name)

def doubled(number):
    os.path.exists("/no-such-place/cache")
    try:
        import no_such_speed_up
    except ImportError:
        pass
    return 2 * number
"""
GIVEN = f"""
import os, sys, types
lists = types.ModuleType("word_lists")
exec(compile({WORD_LISTS!r}, "word_lists.py", "exec"), vars(lists))
try:
    import no_such_option
except ImportError:
    pass
base = 3
"""
CELLS = [GIVEN, region(1, "total = base + 1"), region(2, "def half(n):\n    return n / 2")]
CHECKS = {
    "test_public.py": """
        @check("q1", points=1)
        def test_total(student):
            expect(student["total"]).equals(4)
    """,
    "test_hidden.py": """
        @check("q2", points=1)
        def test_half(student):
            expect(student["half"](7)).close_to(3.5)
    """,
}
CAUGHT = "try:\n    {}\nexcept Exception:\n    pass\ntotal = 0"


@pytest.fixture(scope="module")
def mark(room):
    return room.marker(assignment_of(CELLS, CHECKS))


def before(source):
    return lambda cells: [cells[0], Cell("code", source), *cells[1:]]


def codes(report):
    return [concern.code for concern in report.concerns]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ("total = len(lists.words('four'))", "missing-file"),
        (CAUGHT.format("lists.words('four')"), "missing-file"),
        ("import glob\ntotal = len(glob.glob('mine/*.txt'))", "missing-file"),
        ("total = 4 if os.path.exists('mine.csv') else 0", "missing-file"),
        (CAUGHT.format("import no_such_package"), "missing-package"),
        ("from os import no_such_function", "missing-package"),
        ("!no-such-program\ntotal = 0", "missing-program"),
        ("%no_such_magic\ntotal = 4", "missing-program"),
        ("total = len(input())", "no-input"),
        ("import asyncio\nslow = asyncio.create_task(asyncio.sleep(9))\ntotal = 0", "event-loop"),
        ("os.close(200)", "refused-by-system"),
        ("total = int(os.environ['MY_TOTAL'])", "refused-by-system"),
        ("import inspect\ninspect.stack()\ntotal = 0", None),
        ("total = lists.doubled(base)", None),
        ("total = lists.doubled(base) + 'one'", None),
        ("if not os.path.exists('out'):\n    os.mkdir('out')\ntotal = 0", None),
        ("import pandas as pd\ntotal = pd.DataFrame({'a': [4]}).describe()['b']", None),
        ("import matplotlib.pyplot as plt\nplt.savefig('a.png')\nplt.plot([1], [1, 2])", None),
        (
            "from sklearn.ensemble import RandomForestClassifier as Forest\n"
            "Forest(2, n_jobs=-1).fit([[1], [2]], [0, 1]).predict([1])",
            None,
        ),
    ],
)
def test_a_loss_in_a_step_waits_only_if_something_was_withheld(mark, answer, code):
    report = mark({1: answer})
    assert marks(report) == [0, 1]
    assert (code in codes(report)) if code else (report.status == "graded")


@pytest.mark.parametrize(
    ("earlier", "answer", "status"),
    [
        ("name = input('Name: ')", "total = base", "graded"),
        ("!no-such-program", "total = base", "graded"),
        ("extra = len(input())", "total = base + extra", "needs_review"),
        ("typed = []\n\ntyped.append(input())", "total = base + len(typed[0])", "needs_review"),
        ("extra = len(input())", "total = base + extra + 1", "graded"),
    ],
)
def test_an_earlier_step_matters_only_to_lost_marks_that_rest_on_it(mark, earlier, answer, status):
    assert mark({1: answer}, before(earlier)).status == status


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("return n / len(lists.words('two'))", "needs_review"),
        ("__import__(f'secret_{n}')", "needs_review"),
        ("import asyncio; asyncio.get_running_loop(); return n / 2", "needs_review"),
        ("return lists.doubled(n)", "graded"),
    ],
)
def test_the_same_holds_in_a_call_and_the_reason_gives_no_input_away(mark, body, status):
    report = mark({2: f"def half(n):\n    {body}"})
    assert (marks(report), report.status) == ([1, 0], status)
    assert not any("7" in concern.reason for concern in report.concerns)


def test_a_file_that_the_reference_misses_too_is_part_of_the_question(room):
    size = "import os\ndef size(path):\n    return os.path.getsize(path) if os.path.exists(path)"
    checks = """
        @check("q1", points=1)
        def test_size(student, solution):
            expect(student["size"]).agrees_with(solution["size"], [("absent.txt",)])
    """
    report = room.marker(assignment_of([region(1, f"{size} else -1")], checks))(
        {1: f"{size} else 5"}
    )
    assert (marks(report), report.status) == ([0], "graded")


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as sandbox:
        yield sandbox


@linux_only
def test_what_the_sandbox_refuses_is_recorded_even_if_it_is_caught(sandbox, tmp_path):
    (private := tmp_path / "notes.txt").write_text("mine")
    cells = ["import socket; socket.socket()", f"open({str(private)!r})", "import urllib3"]
    recording = run_cells(sandbox, *map(CAUGHT.format, cells))
    assert [step.limitations for step in recording.steps] == [
        ("no-network",),
        ("missing-file",),
        (),
    ]


def test_a_question_about_the_graphics_card_counts_unless_both_answers_go_alike(sandbox):
    pytest.importorskip("torch")
    cells = {
        "import torch; x = torch.ones(2)": False,
        "device = 'cuda' if torch.cuda.is_available() else 'cpu'": False,
        "print('GPU:', torch.cuda.is_available())": False,
        "if torch.cuda.is_available():\n    device = 'cuda'\nelse:\n    device = 'cpu'": False,
        "if torch.cuda.is_available():\n    x = x.cuda()\n    torch.cuda.manual_seed(0)": False,
        "if torch.cuda.is_available():\n    y = x.cuda() * 2": True,
        "if torch.cuda.is_available():\n    x.add_(1)": True,
        "if not torch.cuda.device_count():\n    exit()": True,
        "has_card = torch.backends.mps.is_available()": True,
        "torch.cuda.current_device()": True,
        "assert x.to('cuda').is_cuda": True,
    }
    steps = run_cells(sandbox, *cells).steps
    assert {cell: "no-gpu" in s.limitations for cell, s in zip(cells, steps, strict=True)} == cells


def test_cells_share_one_running_loop_and_its_settings(sandbox):
    cells = [
        "import asyncio, numpy as np\nnp.set_printoptions(precision=2)",
        "loop = asyncio.get_running_loop()\ntask = loop.create_task(asyncio.sleep(0, 5))",
        "print(await task, asyncio.get_running_loop() is loop, np.array([1 / 3]))",
    ]
    assert printed(sandbox, *cells) == "5 True [0.33]"


@linux_only
def test_no_two_runs_share_a_socket_of_the_loop(sandbox):
    given = "import glob, os, time; time.sleep(0.2)"
    own = "print(*(os.readlink(f) for f in glob.glob('/proc/self/fd/*') if os.path.exists(f)))"
    with sharing(sandbox, given) as run, run(given, own) as one, run(given, own) as (other, steps):
        found = [recording.printed(1).split() for recording in (one[0], other)]
    first, second = ({name for name in names if name.startswith("socket:")} for names in found)
    assert (steps, len(first), first & second) == (1, 3, set())


@linux_only
@pytest.mark.parametrize(
    ("given", "shared"), [("x = 1", 1), ("import asyncio; x = asyncio.get_event_loop()", 0)]
)
def test_given_code_is_shared_unless_it_may_hold_the_loop(sandbox, given, shared):
    own = "import asyncio\nprint(await asyncio.sleep(0, 5))"
    with sharing(sandbox, f"{given}\nimport time; time.sleep(0.2)") as run:
        for _ in range(2):
            with run(f"{given}\nimport time; time.sleep(0.2)", own) as (recording, steps):
                assert recording.printed(1) == "5\n"
    assert steps == shared
