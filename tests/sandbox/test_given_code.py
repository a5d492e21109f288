"""Given code runs once, and no notebook can tell."""

import importlib.util
import os
import signal

import psutil
import pytest
from running import failures, is_gone, linux_only, new_sandbox, run_cells, sharing

from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook
from grader.sandbox import given_code, home

pytestmark = [linux_only, pytest.mark.slow]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as opened:
        if not opened.can_fork_runs:
            pytest.skip("runs cannot be forked from each other here")
        yield opened


# Given code, the student's code after it, and whether the first can be shared.
NOTEBOOKS = {
    "random numbers": (
        "import random, tempfile, numpy as np\nrng = np.random.default_rng()\n"
        "print(rng.random(), random.random(), np.random.rand()); tempfile.mkdtemp();",
        "tempfile.mkdtemp()\nprint(rng.random(), random.random(), np.random.rand())\n"
        "print(random.Random().random(), np.random.default_rng().random())",
        True,
    ),
    "files": (
        "import os\nos.mkdir('out'); os.chdir('out')\nwith open('log', 'w') as f: f.write('a')",
        "with open('log', 'a') as f: f.write('b')\nprint(open('log').read(), os.listdir('..'))",
        True,
    ),
    "a path that was kept": (
        "import os, pathlib, sqlite3\nhere = pathlib.Path('.').resolve()\n"
        "(here / 'n').write_text('1')",
        "!echo 2 >> {here}/n\nsqlite3.connect(here / 'db').execute('CREATE TABLE t (n)')\n"
        "print(open('n').read(), sorted(os.listdir()), here == pathlib.Path.cwd())\n"
        "print(pathlib.Path('db').resolve().relative_to(here), pathlib.Path.home() == here)",
        True,
    ),
    "a module that it wrote": (
        "import os\nos.mkdir('pack')\nfor n in ('__init__', 'late'):\n"
        "    with open(f'pack/{n}.py', 'w') as f: f.write('x = 1')\nimport pack",
        "import pack.late\nprint(pack.late.x)",
        True,
    ),
    "a file that is being read": (
        "with open('rows', 'w') as f: f.write('abc')\nrows = open('rows', 'rb', 0); rows.read(1)",
        "print(rows.read(1))",
        True,
    ),
    "a file that is being read, and then grows": (
        "with open('rows', 'w') as f: f.write('a')\nrows = open('rows'); rows.read()",
        "with open('rows', 'a') as f: f.write('b')\nprint(rows.read())",
        True,
    ),
    "a database that is being read": (
        "import sqlite3\nfirst = sqlite3.connect('db'); first.execute('CREATE TABLE t (n)')\n"
        "first.close(); reader = sqlite3.connect('file:db?mode=ro', uri=True)\n"
        "reader.execute('SELECT * FROM t').fetchall()",
        "with sqlite3.connect('db') as writer: writer.execute('INSERT INTO t VALUES (7)')\n"
        "print(reader.execute('SELECT * FROM t').fetchall())",
        True,
    ),
    "a mapped file": (
        "import numpy as np\nnp.save('a', np.zeros(2)); view = np.load('a.npy', mmap_mode='r')",
        "np.load('a.npy', mmap_mode='r+')[0] = 5; print(view[0])",
        False,
    ),
    "a clock reading": (
        "import time\nsum(range(10**6)); began = time.process_time()",
        "print(time.process_time() >= began)",
        False,
    ),
    "an open figure and native output": (
        "import os, matplotlib.pyplot as plt\nos.write(1, b'raw'); fig, ax = plt.subplots()",
        "ax.plot([1, 2]); os.write(1, b'more'); fig",
        True,
    ),
    "a progress bar and a log": (
        "import logging, io, tqdm\nlogging.basicConfig(format='%(message)s', force=True)\n"
        "for _ in tqdm.tqdm(range(3), file=io.StringIO()): pass",
        "logging.warning('seen')",
        True,
    ),
    "a fitted model": (
        "from sklearn.linear_model import Ridge\nmodel = Ridge().fit([[0], [1]], [0, 1])",
        "print(model.predict([[2]]))",
        True,
    ),
    "workers": (
        "import multiprocessing",
        "with multiprocessing.Pool(2) as pool: print(pool.map(abs, [-1, 2]))",
        True,
    ),
    "a file that is being written": (
        "log = open('log', 'w+', 1)",
        "log.write('a\\n'); print(open('log').read())",
        False,
    ),
    "a thread": (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pool = ThreadPoolExecutor(1); pool.submit(abs, 1).result()",
        "print(pool.submit(abs, -2).result(5))",
        False,
    ),
    "shared memory": (
        "import mmap\npage = mmap.mmap(-1, 4096)",
        "page[0] += 1; print(page[0])",
        False,
    ),
    "a process": (
        "import subprocess\nchild = subprocess.Popen(['sleep', '30'])",
        "print(child.poll())",
        False,
    ),
    "an error": ("open('absent')", "print(1)", False),
}
if importlib.util.find_spec("torch"):
    NOTEBOOKS["PyTorch"] = (
        "import torch\nnet = torch.nn.Linear(3, 1); step = torch.optim.Adam(net.parameters())\n"
        "def train(): step.zero_grad(); net(torch.rand(9, 3)).sum().backward(); step.step()\n"
        "train()",
        "train(); print(net.weight.detach().numpy().tobytes())",
        True,
    )


def seen(recording):
    plots = [[(p.number, len(p.lines)) for p in step.plots] for step in recording.steps]
    fits = [[log.events.tolist() for log in step.fits] for step in recording.steps]
    return recording.outputs, failures(recording), plots, fits


@pytest.mark.parametrize("kind", NOTEBOOKS)
def test_each_notebook_goes_on_as_if_it_had_run_the_given_code(sandbox, kind):
    given, own, is_shared = NOTEBOOKS[kind]
    alone = run_cells(sandbox, given, own)
    assert failures(alone)[1] is None and (kind == "an error" or not failures(alone)[0])
    with sharing(sandbox, given) as run:
        for _ in range(2):
            with run(given, own) as (recording, shared):
                assert seen(recording) == seen(alone)
                assert shared == is_shared


def test_it_runs_once_and_up_to_the_first_change(sandbox, monkeypatch):
    monkeypatch.setattr(given_code, "WORTH_SECONDS", 0)
    given = [f"import os; print(os.urandom(8).hex(), {n})" for n in range(3)]
    with sharing(sandbox, *given) as run, run(*given) as (whole, _):
        for change in range(3):
            cells = [*given[:change], f"{given[change]} # mine", *given[change + 1 :]]
            with run(*cells) as (own, _):
                same = [own.printed(at) == whole.printed(at) for at in range(3)]
                assert same == [at < change for at in range(3)]


def test_an_error_in_a_given_function_is_placed_in_the_students_own_cell(sandbox):
    given = "def halve(n):\n    return n / 2"
    cells = Cell("markdown", "My name"), Cell("code", given), Cell("code", "halve('a')")
    starter = Notebook(cells[1:2])
    with (
        sharing(sandbox, steps=align(starter, starter).steps) as run,
        run(plan=align(Notebook(cells), starter)) as (recording, shared),
    ):
        failure = recording.steps[1].failure
        assert (shared, failure.cell, failure.line) == (1, 2, 2)


OWN_FILES = {"mine.py": b"x = 1", "notes/a.txt": b"a"}
# Given code, and whether it can be shared with a student who hands in those files.
WITH_FILES = {
    "import json, os; os.path.exists('other'); open('log', 'w').close(); import wave": True,
    "import os; os.mkdir('out'); print(os.listdir('out'))": True,
    "import glob; print(glob.glob('*.py'))": False,
    "import os; print(sorted(os.listdir()))": False,
    "import pathlib; print([p.name for p in pathlib.Path.cwd().rglob('*.txt')])": False,
    "import os; print(os.path.exists('mine' + '.py'))": False,
    "import os; print(os.access('no' + 'tes', os.R_OK))": False,
    "try: print(open('notes/a' + '.txt').read())\nexcept OSError: pass": False,
    "try: import mine; print(mine.x)\nexcept ImportError: pass": False,
    "import importlib.util; print(bool(importlib.util.find_spec('mi' + 'ne')))": False,
    "import ctypes; print(ctypes.CDLL(None).access(b'mine.py', 0))": False,
    "!ls": False,
}


@pytest.mark.parametrize("given", WITH_FILES)
def test_it_is_shared_unless_it_could_come_across_a_students_own_files(sandbox, given):
    own = "import mine; print(mine.x, open('notes/a.txt').read())"
    alone = run_cells(sandbox, given, own, helpers=OWN_FILES)
    with sharing(sandbox, given) as run, run(given, own, helpers=OWN_FILES) as (recording, shared):
        assert (seen(recording), shared) == (seen(alone), WITH_FILES[given])
        assert recording.printed(1) == "1 a\n"


def test_it_is_shared_up_to_the_step_that_uses_a_changed_module(sandbox, monkeypatch):
    monkeypatch.setattr(given_code, "WORTH_SECONDS", 0)
    given = "import first", "import os", "import second; print(second.x, os.path.exists('third'))"
    right = {"first.py": b"", "second.py": b"x = 1", "third": b""}
    with sharing(sandbox, *given, helpers=right) as run:
        with run(*given) as (recording, shared):
            assert (recording.printed(2), shared) == ("1 True\n", 3)
        with run(*given, helpers={"first.py": b"", "second.py": b"x = 2"}) as (recording, shared):
            assert (recording.printed(2), shared) == ("2 False\n", 2)


@pytest.mark.parametrize("shown", [False, True])
def test_a_checkpoint_with_answers_serves_no_run_that_is_shown(sandbox, shown):
    with sharing(sandbox, "a = 1", holds_answers=True) as run, run("a = 1", shown=shown) as found:
        assert found[1] == (not shown)


def test_its_time_counts_for_each_notebook(sandbox):
    given = "import time; time.sleep(0.6)"
    with sharing(sandbox, given, seconds=1) as run, run(given, given) as (recording, shared):
        assert shared == 1 and failures(recording) == [None, "Stopped"]


@pytest.mark.parametrize("writer", [0, 1])
def test_either_may_change_a_shared_data_file(sandbox, tmp_path, monkeypatch, writer):
    monkeypatch.setattr(home, "SHARED_BYTES", 1)
    (tmp_path / "d").write_text("a")
    cells = ["x = 1", "print(open('d').read())"]
    cells[writer] = f"with open('d', 'a') as f: f.write('b')\n{cells[writer]}"
    with sharing(sandbox, cells[0], data={"d": tmp_path / "d"}) as run:
        for _ in range(2):
            with run(*cells) as (recording, shared):
                assert (recording.printed(1), shared) == ("ab\n", 1)


def test_grading_goes_on_when_a_checkpoint_is_killed_and_none_is_left(sandbox):
    given = "import os; pid = os.getpid()"
    with sharing(sandbox, given) as run:
        with run(given, "print(pid)") as (recording, _):
            os.kill(int(recording.printed(1)), signal.SIGKILL)
        with run(given, "print(pid == os.getpid())") as (recording, _):
            assert recording.printed(1) == "True\n"
    with sharing(sandbox, given) as run, run(given, "print(pid)") as (recording, _):
        checkpoint = psutil.Process(int(recording.printed(1)))
    assert is_gone(checkpoint)
    assert not list(sandbox.scratch.glob("run-*"))


def test_a_notebook_that_only_reads_a_shared_file_gets_no_copy(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(home, "SHARED_BYTES", 1)
    (tmp_path / "d").write_text("a")
    cells = "import os", "print(os.path.islink('d'), open('d').read())"
    with (
        sharing(sandbox, cells[0], data={"d": tmp_path / "d"}) as run,
        run(*cells) as (recording, shared),
    ):
        assert (recording.printed(1), shared) == ("True a\n", 1)
