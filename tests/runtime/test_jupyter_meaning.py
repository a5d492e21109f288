"""The same notebooks in the sandbox and in a real kernel, and the same notebook twice."""

import base64
import io
import re
import textwrap

import nbclient
import nbformat
import pytest
from PIL import Image
from running import failures, new_sandbox, plan_of, printed, run_cells

from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job

pytestmark = pytest.mark.slow

NOTEBOOKS = {
    "last expressions": [
        "x = 6\nx * 7",
        "x;",
        "1\n2\nNone",
        "_, __name__",
        "if x:\n    x",
        "{'b': [1.5, None], 'a': {2, 1}}",
        "list(range(40))",
        "'größe 数'",
        "    y = 1\n    y + 1",
        ">>> 3 + 4",
        "# only a comment\npass",
    ],
    "errors": [
        "a = 1\nprint('before')\n1 / 0\na = 2",
        "a",
        "print('never')\nb = (",
        "def f():\nreturn 1",
        "missing",
        "import not_a_package",
        "raise KeyboardInterrupt",
        "def f(): return f()\nf()",
        "print 'two'",
        "class Bad:\n    def __str__(self): raise ValueError\nprint(Bad())",
        "a + 1",
    ],
    "streams": [
        "import sys\nprint(1, 2, sep='-', end='!')\nprint('é')",
        "print('wrong', file=sys.stderr)",
        "sys.stdout.write('abc')",
        "sys.stdout.isatty(), sys.stdout.encoding.lower()",
        "import logging\nlogging.warning('careful')",
        "import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as f: print(5)\n"
        "f.getvalue()",
    ],
    "display": [
        "display(1, 'two')\nprint(3)\n4",
        "from IPython.display import HTML, Markdown, Math, clear_output\n"
        "display(Markdown('**90** errors'), HTML('<b>x</b>'))\nMath('x^2')",
        "print('gone')\nclear_output()\nprint('kept')",
        "for n in range(3):\n    clear_output(wait=True)\n    print(n)",
        "print('the answer')\nclear_output(wait=True)",
        "class Rich:\n    def _repr_html_(self): return '<i>r</i>'\n"
        "    def __repr__(self): return 'r'\nRich()",
    ],
    "magics": [
        "%%time\ntotal = sum(range(10))\ntotal",
        "%time half = total / 2\nhalf",
        "%%time\nlate = 1\n[][0]",
        "result = %timeit -q -o -n1 -r1 late + 1\nresult.loops",
        "%%capture held\nprint('inside')",
        "held.stdout",
        "%%writefile kernels.py\ndef twice(x): return 2 * x\nprint(__name__)",
        "%load_ext autoreload\n%autoreload 2\nimport kernels\nkernels.twice(4)",
        "%autoreload 0\n%run kernels.py\ntwice(5)",
        "%env COURSE=svm\nimport os\nos.environ['COURSE']",
        "%%html\n<b>bold</b>",
        "%%markdown\n*text*",
        "len?",
        "%precision 2\n1 / 3",
        "%precision %r\n%reset -f\n'total' in globals()",
    ],
    "shell lines": [
        "word = 'svm'\n!echo $word {1 + 1}",
        "lines = !printf 'a\\nb\\n'\nlines",
        "!exit 3\n_exit_code",
        "for n in range(2):\n    print('python', n, flush=True)\n    !echo shell $n",
        "!mkdir part && echo 7 > part/n.txt\nopen('part/n.txt').read()",
        "%%bash\necho $((6 * 7)) | awk '{print $1 + 1}'",
        "%cd -q part\nimport os\nos.listdir()",
        "%cd -q ..\nimport shutil\nshutil.copy2('part/n.txt', 'm.txt')\n!cat m.txt",
    ],
    "await": [
        "import asyncio\nasync def later(n):\n    await asyncio.sleep(0)\n    return n",
        "await later(3)",
        "both = await asyncio.gather(later(1), later(2))\nboth",
        "await asyncio.to_thread(abs, -4)",
    ],
    "definitions": [
        "import dataclasses, inspect, pickle\n@dataclasses.dataclass\nclass P:\n    x: int",
        "pickle.loads(pickle.dumps(P(1)))",
        "def f(x):\n    return x + offset\noffset = 2",
        "def g(): pass",
        "print(inspect.getsource(f))\nf(1)",
        "from __future__ import annotations",
        "def h(x: Unknown): pass\nh.__annotations__",
    ],
    "libraries": [
        "import numpy as np, pandas as pd\nnp.arange(2000).reshape(40, 50)",
        "np.float64(2.5), np.random.default_rng(3).integers(99), np.random.RandomState(3).rand()",
        "pd.DataFrame(np.arange(90).reshape(3, 30))",
        "pd.DataFrame(np.eye(12)).describe()",
        "from sklearn.datasets import load_iris\nfrom sklearn.svm import SVC\n"
        "from sklearn.model_selection import cross_val_score\n"
        "cross_val_score(SVC(C=2), *load_iris(return_X_y=True))",
    ],
    "figures": [
        "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 3, 2])",
        "plt.imshow([[1, 2], [3, 4]], cmap='hot')\nplt.colorbar()\nplt.show()\nprint('after')",
        "fig, axes = plt.subplots(1, 2, figsize=(4, 2))\naxes[0].scatter([1], [2]);",
        "axes[1].set_title('$x^2$')\nfig",
        "plt.plot([1])\nplt.close()",
        "plt.figure(figsize=(2, 1)).gca()\nplt.figure(figsize=(1, 2)).gca()\n1 / 0",
        "plt.get_fignums()",
        "%config InlineBackend.figure_format = 'retina'\nplt.figure(figsize=(1, 1)).gca();",
    ],
}


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory, modules=["pandas", "sklearn"]) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def in_kernel(tmp_path_factory):
    """One kernel runs every notebook. Each sets all the names that it uses."""
    folder = tmp_path_factory.mktemp("kernel")
    cells = {
        name: [nbformat.v4.new_code_cell(source) for source in sources]
        for name, sources in NOTEBOOKS.items()
    }
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [cell for group in cells.values() for cell in group]
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPLBACKEND", raising=False)
        for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR"):
            patch.setenv(name, str(folder / ".settings"))
        resources = {"metadata": {"path": str(folder)}}
        nbclient.NotebookClient(notebook, allow_errors=True, resources=resources).execute()
    return {name: [of_kernel(cell) for cell in group] for name, group in cells.items()}


def of_kernel(cell):
    found = []
    for output in cell.outputs:
        if output.output_type == "stream":
            found.append((output.name, output.text, {}))
        elif output.output_type == "error":
            found.append(("error", output.ename, {}))
        else:
            kind = "result" if output.output_type == "execute_result" else "display"
            rich = dict(output.data)
            found.append((kind, rich.pop("text/plain"), rich))
    return comparable(found)


def of_sandbox(outputs, failure):
    found = []
    for output in outputs:
        if output is None:
            found.clear()
        else:
            text = failure.kind if output.kind == "error" else output.text
            found.append((output.kind, text, dict(output.rich)))
    return comparable(found)


def comparable(outputs):
    """Without times, addresses and the way that text happens to be cut. Pictures as pixels."""
    joined = []
    for kind, text, rich in outputs:
        if "image/png" in rich:
            picture = Image.open(io.BytesIO(base64.b64decode(rich["image/png"])))
            rich["image/png"] = picture.size, hash(picture.convert("RGBA").tobytes())
        if kind.startswith("std") and joined and joined[-1][0] == kind:
            text = joined.pop()[1] + text
        text = re.sub(r"(CPU times|Wall time).*|0x[0-9a-f]+|\r", "", text)
        joined.append((kind, text, rich))
    # An error and the cell's figures come in either order.
    return sorted(joined, key=lambda output: output[0] == "error")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_cells_show_what_a_kernel_shows(sandbox, in_kernel, name):
    cells = tuple(Cell("code", source) for source in NOTEBOOKS[name])
    with run_notebook(sandbox, Job(), align(Notebook(cells), Notebook(()))) as run:
        recording = run.recording
    ours = [
        of_sandbox(outputs, step.failure)
        for outputs, step in zip(recording.outputs, recording.steps, strict=True)
    ]
    assert any(ours)
    for source, our_cell, their_cell in zip(NOTEBOOKS[name], ours, in_kernel[name], strict=True):
        assert our_cell == their_cell, source


def test_a_cell_run_in_parts_still_shows_one_result_and_one_figure(sandbox):
    cell = textwrap.dedent("""\
        import matplotlib.pyplot as plt
        plt.plot([1])
        # TODO (Question 1)
        {}
        # /TODO (Question 1)
        len(plt.gca().lines)""")
    notebook, starter = (Notebook((Cell("code", cell.format(a)),)) for a in ("plt.plot([2])", ""))
    with run_notebook(sandbox, Job(), align(notebook, starter)) as run:
        shown = [[(o.kind, o.text[:7]) for o in outputs] for outputs in run.recording.outputs]
    assert shown == [[], [], [("result", "2"), ("display", "<Figure")]]


@pytest.mark.parametrize(
    ("cells", "place"),
    [
        (["x = 1", "\n\ny = 2\nz = y / 0"], (2, 2)),
        (["def f():\n    pass\n    return nothing", "f()"], (1, 3)),
        (["%%time\nx = 1\nint('x')"], (1, 3)),
        (["x = 1\ny = = 2"], (1, 2)),
        (["import numpy as np\nnp.eye(2) @ np.eye(3)"], (1, 2)),
    ],
)
def test_a_failure_names_the_students_own_cell_and_line(sandbox, cells, place):
    failure = run_cells(sandbox, *cells).steps[-1].failure
    assert (failure.cell, failure.line) == place


def test_an_error_hidden_by_capture_is_still_a_failure(sandbox):
    assert failures(run_cells(sandbox, "%%capture\n1 / 0", "1")) == ["ZeroDivisionError", None]


@pytest.mark.parametrize(
    "draw",
    [
        "random.random()",
        "random.Random().random()",
        "random.seed() or random.random()",
        "np.random.rand()",
        "np.random.seed() or np.random.rand()",
        "np.random.RandomState().rand()",
        "np.random.default_rng().random()",
        "np.random.Generator(np.random.PCG64()).random()",
        "scipy.stats.norm.rvs()",
        "tuple(next(KFold(5, shuffle=True).split(range(99)))[1])",
        "tuple(train_test_split(range(99))[0])",
        "tuple(pd.Series(range(99)).sample(9))",
    ],
)
def test_unseeded_draws_repeat_between_runs_but_not_within_one(sandbox, draw):
    imports = """
        import random, numpy as np, pandas as pd, scipy.stats
        from sklearn.model_selection import KFold, train_test_split"""
    cell = f"drawn = [{draw} for _ in range(3)]\nassert len(set(drawn)) == 3\nprint(drawn)"
    assert printed(sandbox, imports, cell) == printed(sandbox, imports, cell, shown=False)


def test_workers_draw_numbers_of_their_own_and_the_same_each_time(sandbox):
    cell = """
        import multiprocessing, numpy as np
        def draw(): print(np.random.default_rng().random())
        for _ in range(2):
            worker = multiprocessing.Process(target=draw)
            worker.start()
            worker.join()
        draw()"""
    first = printed(sandbox, cell)
    assert len(set(first.split())) == 3
    assert printed(sandbox, cell) == first


def test_sets_of_words_keep_their_order_from_one_command_to_the_next(sandbox):
    assert printed(sandbox, "import sys; print(sys.flags.hash_randomization)") == "0"


def test_one_run_leaves_nothing_to_the_next(sandbox):
    cells = ("import numpy; numpy.note = x = 1; open('note', 'w').close()", "%store x")
    with run_notebook(sandbox, Job(), plan_of(*cells)) as first:
        assert failures(first.recording) == [None, None]
        look = "%store -r\nimport numpy, os\n'x' in dir(), hasattr(numpy, 'note'), os.listdir()"
        assert printed(sandbox, look) == "(False, False, [])"
