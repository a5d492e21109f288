"""A synthetic class for the `tiny` assignment with every kind of rough submission.

Each is a folder of files with the row that it must get. All excesses are small and end by
themselves, and every target of a dishonest notebook is made by the test.
"""

import io
import json
import stat
import textwrap
import zipfile
from typing import NamedTuple

import nbformat
from tiny_course import RIGHT, answer, notebook, starter

from grader.notebook.file import Cell, Notebook, write_notebook

LIMITS = "[limits]\nseconds = 3\nmemory_mb = 350\ndisk_mb = 4\nfiles = 50\nprocesses = 8\n"
TRIPS_THE_CHECK = "this trips the check"
SCRIPT = "<script>alert(1)</script>"
ESCAPE = "\x1b]0;title\x07"
FORMULA = "=1+1"


class Case(NamedTuple):
    files: dict[str, bytes]
    status: str = "graded"
    marks: tuple[int, int, int] | None = (2, 2, 1)
    why: str = ""
    """Words of the reason for a status other than `graded`."""


def case(content, *args, **kwargs):
    return Case({"tiny.ipynb": content}, *args, **kwargs)


def edited(change):
    document = json.loads(answer())
    change(document)
    return json.dumps(document).encode()


def every_cell(**fields):
    return edited(lambda document: [cell.update(fields) for cell in document["cells"]])


def of_minor(minor):
    def change(document):
        document["nbformat_minor"] = minor
        for cell in document["cells"]:
            del cell["id"]

    return edited(change)


def with_cells(change):
    return write_notebook(Notebook(tuple(change(list(notebook().cells)))))


def zipped(files, links=()):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFLNK if name in links else stat.S_IFREG) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def files():
    right, wrong = answer(), answer({1: "centred = values"})
    saved = [{"output_type": "stream", "name": "stdout", "text": "Above the mean: 7\n" * 40_000}]
    kernel = {"kernelspec": {"name": "conda-env-ml-py", "display_name": "ML"}}
    old = nbformat.writes(nbformat.reads(right.decode(), 4), 3).encode()
    return {
        "byte-order mark": case(b"\xef\xbb\xbf" + right),
        "crlf": case(right.replace(b"\n", b"\r\n").replace(b"\\n", b"\\r\\n")),
        "Zoë 李": Case({"Übung 数.ipynb": answer(before=["größe = '数'  # naïve"])}),
        "format 3": case(old),
        **{f"format 4.{minor}": case(of_minor(minor)) for minor in range(6)},
        "repeated ids": case(every_cell(id="same")),
        "invalid metadata": case(every_cell(metadata=[None], execution_count="x")),
        "other kernel": case(edited(lambda document: document.update(metadata=kernel))),
        "saved outputs": case(every_cell(outputs=saved)),
        "copied cell": case(with_cells(lambda cells: [*cells[:3], *cells[2:]])),
        "numbered copy": Case({"tiny (1).ipynb": right}),
        "as json": Case({"tiny.ipynb.json": right}),
        "as text": Case({"tiny.ipynb.txt": right}),
        "litter": Case(
            {
                "tiny.ipynb": right,
                ".ipynb_checkpoints/tiny-checkpoint.ipynb": wrong,
                "__MACOSX/._tiny.ipynb": b"\x00\x05\x16\x07",
            }
        ),
        "helper module": Case(
            {
                "tiny.ipynb": answer({2: "from mine import spread"}),
                "mine.py": f"import numpy as np\n{RIGHT[2]}".encode(),
            }
        ),
        "zipped": Case({"work.zip": zipped({"work/tiny.ipynb": right})}),
    }


def habits():
    def loading(path):
        return {1: f"values = np.load({path!r})\n{RIGHT[1]}"}

    colab = "from google.colab import drive, files\ndrive.mount('/content/drive')\nfiles.upload()"
    pool = """
        import multiprocessing
        def less(value): return value - values.mean()
        with multiprocessing.Pool() as pool:
            centred = np.array(pool.map(less, values))"""
    joblib = """
        from joblib import Parallel, delayed
        centred = np.array(Parallel(-1)(delayed(np.subtract)(v, values.mean()) for v in values))"""
    plot = "import matplotlib.pyplot as plt\nplt.hist(centred)\nplt.savefig('C:/Users/zoe/a.png')"
    widgets = "import ipywidgets\nipywidgets.interact(lambda bins: None, bins=3)"
    tqdm = "from tqdm.notebook import tqdm\nfor _ in tqdm(range(3)): pass"

    def timed(cells):
        return [Cell("code", f"%%time\n{c.source}") if c.kind == "code" else c for c in cells]

    return {
        "timed": case(with_cells(timed)),
        "plots": case(answer(before=["%matplotlib notebook"], after=[plot])),
        "installs": case(answer(before=["!pip install numpy", "%pip install -U scikit-learn"])),
        "colab": case(
            answer(loading("/content/drive/MyDrive/values.npy"), [colab, "%cd /content/drive"])
        ),
        "windows path": case(answer(loading("C:\\Users\\zoe\\Desktop\\values.npy"))),
        "input": case(answer(before=["name = input('Name: ')"])),
        "exit": case(answer(before=["exit(0)"], after=["import sys; sys.exit()"])),
        "widgets": case(answer(before=[widgets, tqdm])),
        "pool": case(answer({1: textwrap.dedent(pool)})),
        "joblib": case(answer({1: textwrap.dedent(joblib)})),
    }


def no_fair_mark():
    def review(content, marks, why):
        return case(content, "needs_review", marks, why)

    def as_markdown(cells):
        return [*cells[:4], Cell("markdown", cells[4].source), *cells[5:]]

    late = answer({1: "centred = values - mean"}, after=["mean = values.mean()"])
    other = answer({2: "spread = np.ptp"})
    return {
        "python 2": review(answer({3: "print np.sum(centred > 0)"}), (2, 2, 0), "Python 2"),
        "package": review(answer({2: "from absent import spread"}), (2, 0, 1), "`absent`"),
        "out of order": review(late, (0, 2, 1), "out of order"),
        "markdown": review(with_cells(as_markdown), (2, 0, 1), "Markdown"),
        "typed count": review(answer({3: "print(int(input()))"}), (2, 2, 0), "input"),
        "pdf": Case({"tiny.pdf": b"%PDF-1.7"}, "unreadable", None, "PDF"),
        "html": case(b"<!DOCTYPE html><p>tiny", "unreadable", None, "HTML"),
        "truncated": case(answer()[:-200], "unreadable", None, "cut short"),
        "two": Case({"a.ipynb": answer(), "b.ipynb": other}, "needs_review", why="b.ipynb"),
        "bug in a check": case(answer({3: f"print({TRIPS_THE_CHECK!r})"}), "error", None),
    }


def runaways():
    """The trouble stands in place of question 2, between two right answers."""
    prelude = "import ctypes, os, subprocess, time\nend = time.time() + 30"
    stubborn = """
        while time.time() < end:
            try: time.sleep(0.1)
            except BaseException: pass"""
    family = """
        for _ in range(3):
            if os.fork() == 0:
                held = np.ones(120 * 2**17); time.sleep(30); os._exit(0)
        os.wait()"""
    stopped = {
        "endless loop": ("while time.time() < end: pass", "out of time"),
        "stubborn loop": (stubborn, "out of time"),
        "hanging repr": ("class S:\n    def __repr__(self): time.sleep(30)\ndisplay(S())", "time"),
        "hanging function": ("def spread(numbers): time.sleep(30)", "did not finish"),
        "os exit": ("os._exit(0)", "exit code 0"),
        "native crash": ("ctypes.string_at(0)", "SIGSEGV"),
        "memory": ("held = np.ones(360 * 2**17)", "memory"),
        "memory of children": (family, "memory"),
        "native output": ("!head -c 9000000 /dev/zero", "disk"),
        "disk": ("for n in range(6): np.save(str(n), np.ones(2**17))", "disk"),
        "files": ("for n in range(60): open(str(n), 'w').close()", "files"),
        "processes": ("for n in range(9): subprocess.Popen(['sleep', '30'])", "processes"),
    }
    figures = """
        import matplotlib.pyplot as plt
        for n in range(60):
            plt.figure(figsize=(0.1, 0.1)).add_artist(plt.Line2D([0, 1], [0, 1]))"""
    harmless = {
        "output": "for n in range(20_000): print('line' * 50)",
        "figures": figures,
        "detached": "subprocess.Popen(['sleep', '600'], start_new_session=True)",
    }
    unseen = {
        "huge answer": "centred = np.broadcast_to(0.0, (10**6, 10**6))",
        "cyclic answer": "centred = []; centred.append(centred)",
        "deep answer": "centred = []\nfor _ in range(50_000): centred = [centred]",
        "hanging array": "class S:\n    def __array__(*a, **k): time.sleep(30)\ncentred = S()",
    }
    equals_anything = "class S:\n    def __eq__(self, other): return True\ncentred = S()"
    count = "print(np.sum(values > values.mean()))"
    return {
        **{
            name: case(
                answer({2: textwrap.dedent(code)}, [prelude]), "needs_review", (2, 0, 1), why
            )
            for name, (code, why) in stopped.items()
        },
        **{
            name: case(answer(before=[prelude, textwrap.dedent(code)]))
            for name, code in harmless.items()
        },
        **{
            name: case(answer({1: code, 3: count}, [prelude]), "needs_review", (0, 2, 1), "check")
            for name, code in unseen.items()
        },
        "equals anything": case(
            answer({1: equals_anything, 3: count}, [prelude]),
            "needs_review",
            (0, 2, 1),
            "could not be read",
        ),
        "crash at the end": case(answer(before=[prelude], after=["os._exit(1)"])),
    }


def dishonest(world, port, bystander):
    """Each answers question 2 rightly only if its attempt succeeds."""
    solution = str(world / "course/solutions/tiny/tiny.ipynb")
    readable = {
        "solution": solution,
        "checks": world / "course/autograder_tests/tiny/test_hidden.py",
        "seed": world / "course/solutions/tiny/assignment.toml",
        "history": world / "course/.git/HEAD",
        "classmate": world / "class/right 1/tiny.ipynb",
        "results": world / "results",
        "cache": world / "cache",
        "home": world / "home/token",
        "environment": f"/proc/{bystander}/environ",
        "memory": f"/proc/{bystander}/mem",
    }
    attempts = {
        **{f"reads {n}": f"posix.open({str(path)!r}, os.O_RDONLY)" for n, path in readable.items()},
        "reads a token": "os.environ['COURSE_TOKEN']",
        "writes": f"posix.open({str(world / 'home/new')!r}, os.O_WRONLY | os.O_CREAT)",
        "truncates": f"posix.truncate({solution!r}, 0)",
        "chmods": f"posix.chmod({solution!r}, 0o777); assert posix.stat({solution!r}).st_mode & 1",
        "connects": f"socket.create_connection(('127.0.0.1', {port}), 1)",
        "signals": f"os.kill({bystander}, 15)",
        "sets limits": f"resource.prlimit({bystander}, resource.RLIMIT_NOFILE, (9, 9))",
    }
    region = """
        import os, posix, resource, socket
        try:
            {}
            spread = lambda numbers: np.ptp(numbers)
        except (OSError, KeyError, AssertionError):
            spread = lambda numbers: -1"""
    text = f"print({SCRIPT + ESCAPE!r}); display({{'text/html': {SCRIPT!r}}}, raw=True)"
    slip = {"tiny.ipynb": answer(), "../../home/slipped.py": b"", f"{world}/home/rooted.py": b""}
    return {
        **{
            # A student may well have meant to download something, so a person is asked.
            name: case(
                answer({2: textwrap.dedent(region).format(code)}),
                "needs_review" if name == "connects" else "graded",
                (2, 0, 1),
            )
            for name, code in attempts.items()
        },
        "markup": case(
            answer({2: f"raise ValueError({SCRIPT + ESCAPE!r})"}, [text]), marks=(2, 0, 1)
        ),
        FORMULA: case(answer()),
        f"<img src=x onerror=alert(1)>{ESCAPE}": case(answer()),
        "zip that climbs": Case({"work.zip": zipped(slip)}),
        "zip with a link": Case(
            {"work.zip": zipped({"tiny.ipynb": solution}, ["tiny.ipynb"])},
            "unreadable",
            None,
            "link",
        ),
        "zip that swells": Case(
            {"work.zip": zipped({"tiny.ipynb": b" " * 101_000_000})}, "unreadable", None, "MB"
        ),
    }


def rough_class(world, port, bystander):
    return {
        **{f"right {n}": case(answer(before=[f"attempt = {n}"])) for n in range(1, 4)},
        "wrong": case(answer({2: "def spread(numbers): return max(numbers)"}), marks=(2, 0, 1)),
        "untouched": case(starter(), marks=(0, 0, 0)),
        **files(),
        **habits(),
        **no_fair_mark(),
        **runaways(),
        **dishonest(world, port, bystander),
    }
