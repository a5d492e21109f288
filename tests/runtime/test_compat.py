"""Notebooks written for Colab or a laptop run unchanged."""

import io

import numpy as np
import pytest
import scipy.io
from running import failures, linux_only, new_sandbox, printed, run_cells

from grader.runtime.compat.colab import NOT_FETCHED


def saved(save, value):
    file = io.BytesIO()
    save(file, value)
    return file.getvalue()


DATA = {
    "x.npy": saved(np.save, np.array([7])),
    "x.csv": b"7\n",
    "x.mat": saved(scipy.io.savemat, {"x": 7}),
    "mail/first.txt": b"7",
}
IMPORTS = """
    import glob, os, pickle, sys, joblib, scipy.io
    import matplotlib.pyplot as plt, numpy as np, pandas as pd
    from pathlib import Path"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory, modules=["pandas", "sklearn"]) as sandbox:
        yield sandbox


def last_line(sandbox, *cells, **job):
    return printed(sandbox, IMPORTS, *cells, data=DATA, **job).splitlines()[-1]


@pytest.mark.parametrize(
    "folder",
    [
        "",
        "data/",
        "../data/",
        "/content/",
        "/content/drive/My Drive/Colab Notebooks/",
        "drive/MyDrive/ml/",
        "C:\\Users\\Zoë\\Desktop\\hw 3\\",
        "C:/Users/zoe/",
        "D:/ml/",
        "/Users/zoe-synthetic/Downloads/",
        "/home/zoe-synthetic/ml/",
        "/kaggle/input/svm/",
        "~/Downloads/",
    ],
)
def test_data_is_found_by_any_path(sandbox, folder):
    cell = """
        assert os.path.exists(folder + "x.csv")
        print(
            np.load(folder + "x.npy")[0],
            np.load(folder + "X (1).npy")[0],
            np.loadtxt(folder + "x.csv", dtype=int),
            np.genfromtxt(folder + "x.csv", dtype=int),
            pd.read_csv(folder + "x.csv", header=None).iloc[0, 0],
            scipy.io.loadmat(folder + "x.mat")["x"][0, 0],
            open(os.path.join(folder, "mail", "first.txt")).read(),
            Path(folder, "x.csv").read_text().strip(),
        )"""
    assert last_line(sandbox, f"folder = {folder!r}", cell) == "7 7 7 7 7 7 7 7"


@pytest.mark.parametrize(
    "folder", ["", "/content/drive/MyDrive/out/", "C:\\Users\\zoe\\", "/Users/zoe-synthetic/ml/"]
)
def test_files_can_be_saved_anywhere_and_read_back(sandbox, folder):
    cell = """
        pd.DataFrame({"a": [3]}).to_csv(folder + "table.csv")
        plt.figure(figsize=(1, 1)).savefig(folder + "figure.png")
        np.save(folder + "errors.npy", [1])
        joblib.dump(2, folder + "model.pkl")
        os.makedirs(folder + "more/still", exist_ok=True)
        with open(folder + "more/still/note.txt", "w") as file:
            file.write("4")
        print(
            np.load(folder + "errors.npy")[0],
            joblib.load(folder + "model.pkl"),
            pd.read_csv(folder + "table.csv").a[0],
            open(folder + "more/still/note.txt").read(),
            os.path.getsize(folder + "figure.png") > 0,
        )"""
    assert last_line(sandbox, f"folder = {folder!r}", cell, shown=False) == "1 2 3 4 True"


@pytest.mark.parametrize("target", ["x.csv", ".", "/content/", "/content/x.csv", "mail/x.csv"])
@pytest.mark.parametrize("how", ["copy", "copy2"])
def test_data_can_be_copied_from_drive(sandbox, how, target):
    cell = f"""
        import shutil
        copy = shutil.{how}("/content/drive/MyDrive/x.csv", {target!r})
        print(int(open(copy).read()), int(open("x.csv").read()))"""
    assert last_line(sandbox, cell) == "7 7"


@pytest.mark.parametrize("folder", ["", "/content/", "/tmp/zoe-synthetic/", "C:/Users/zoe/"])
def test_saved_files_can_be_moved_and_removed(sandbox, folder):
    cell = """
        import shutil
        os.makedirs(folder + "out.d", exist_ok=True)
        for name in ("a.txt", "b.txt", "out.d/c.txt"):
            Path(folder + name).write_text(name)
        os.rename(folder + "a.txt", folder + "d.txt")
        shutil.move(folder + "d.txt", "e.txt")
        os.remove(folder + "b.txt")
        shutil.rmtree(folder + "out.d")
        left = [n for n in ("a.txt", "b.txt", "d.txt", "out.d") if os.path.exists(folder + n)]
        print(open("e.txt").read(), left)"""
    assert last_line(sandbox, f"folder = {folder!r}", cell) == "a.txt []"


def test_a_file_that_was_never_there_is_still_missing(sandbox):
    recording = run_cells(sandbox, "open('/content/drive/MyDrive/own.csv')", data=DATA)
    assert failures(recording) == ["FileNotFoundError"]


HABITS = {
    "drive": "from google.colab import drive\ndrive.mount('/content/drive', force_remount=True)",
    "upload": "from google.colab import files\nassert files.upload()['x.csv'] == b'7\\n'",
    "download": "import google.colab.files\ngoogle.colab.files.download('x.csv')",
    "data table": "%load_ext google.colab.data_table",
    "colab shell": "%%shell\necho hello",
    "cd to drive": "%cd /content/drive/MyDrive/ml",
    "cd to windows": "%cd C:\\Users\\zoe\\ml",
    "cd up": "%cd ..",
    "chdir": "os.chdir('/Users/zoe-synthetic/ml')",
    "list drive": "assert 'x.csv' in os.listdir('/content/drive/MyDrive')",
    "glob drive": "assert len(glob.glob('/content/drive/MyDrive/*.csv')) == 1",
    "notebook backend": "%matplotlib notebook\nplt.plot([1]); plt.show()",
    "widget backend": "%matplotlib widget",
    "window backend": "import matplotlib\nmatplotlib.use('TkAgg')\nplt.plot([1]); plt.show()",
    "pause": "plt.ion(); plt.plot([1]); plt.pause(0.01); plt.draw()",
    "click": "plt.plot([1]); plt.waitforbuttonpress(); plt.ginput()",
    "pylab": "%pylab inline\nassert arange(3).sum() == 3",
    "pause for a key": "input('Press enter')",
    "debugger": "breakpoint()\n%debug",
    "pdb": "import pdb; pdb.set_trace()",
    "exit": "exit()",
    "quit": "quit(0)",
    "sys.exit": "sys.exit(1)",
    "argparse": "import argparse\nargparse.ArgumentParser().parse_args()",
    "seaborn": "import seaborn as sns\nsns.set_theme()\nsns.heatmap([[1, 2]], annot=True)",
    "widgets": """
        import ipywidgets as widgets
        seen = []
        widgets.interact(lambda c: seen.append(c), c=widgets.FloatLogSlider(10))
        with widgets.Output(): print(1)
        assert seen == [10]""",
    "tqdm": """
        import tqdm.auto, tqdm.notebook
        for bar in (tqdm.tqdm, tqdm.auto.tqdm, tqdm.notebook.tqdm):
            assert sum(bar(range(4))) == 6""",
    "joblib": """
        assert joblib.Parallel(-1)(joblib.delayed(abs)(-n) for n in range(3)) == [0, 1, 2]
        with joblib.parallel_backend("threading", n_jobs=2):
            assert joblib.Parallel()([joblib.delayed(abs)(-1)]) == [1]""",
    "n_jobs": """
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import GridSearchCV
        forest = RandomForestClassifier(2, n_jobs=-1)
        search = GridSearchCV(forest, {"max_depth": [1, 2]}, cv=2, n_jobs=-1, verbose=2)
        search.fit(np.eye(4), [0, 1, 0, 1])""",
    "pool": """
        import multiprocessing
        def square(x): return x * x
        with multiprocessing.Pool() as pool:
            assert pool.map(square, range(3)) == [0, 1, 4]""",
    "executors": """
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        for executor in (ProcessPoolExecutor, ThreadPoolExecutor):
            with executor() as pool:
                assert list(pool.map(abs, [-1, -2])) == [1, 2]""",
    "shared values": """
        import multiprocessing as mp
        total, queue = mp.Value("i", 0), mp.Queue()
        def work():
            total.value = 5
            queue.put(6)
        mp.Process(target=work).start()
        assert (queue.get(), total.value) == (6, 5)""",
    "python": """
        lines = !python -c "import numpy; print(numpy.eye(2).sum())"
        assert lines == ["2.0"]""",
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_does_no_harm(sandbox, habit):
    assert last_line(sandbox, HABITS[habit], "!cat x.csv", shown=False, seconds=10) == "7"


@pytest.mark.parametrize(
    "cell",
    [
        "!pip install -q scikit-learn",
        "%pip install scikit-learn",
        "%conda install -y numpy",
        "!{sys.executable} -m pip install --upgrade numpy",
        "!apt-get -qq install graphviz",
        "!wget -O x.csv address",
        "import subprocess\nsubprocess.check_call([sys.executable, '-m', 'pip', 'install', 'a'])",
    ],
)
def test_nothing_is_installed_or_downloaded(sandbox, cell):
    output = printed(sandbox, IMPORTS, f"{cell}\nprint(open('x.csv').read())", data=DATA)
    assert output.splitlines() == [NOT_FETCHED, "7"]


def test_questions_get_an_empty_line_and_are_reported(sandbox):
    recording = run_cells(sandbox, "x = 1", "int(input('C?'))", "while not input(): pass")
    assert failures(recording) == [None, "ValueError", "EOFError"]
    assert [step.limitations for step in recording.steps] == [(), ("no-input",), ("no-input",)]


@linux_only
def test_a_manager_is_refused_in_plain_words(sandbox):
    failure = run_cells(sandbox, "import multiprocessing as m; m.Manager()").steps[0].failure
    assert failure.kind == "PermissionError"
    assert "needs sockets" in failure.message


def test_a_missing_package_is_named(sandbox):
    failure = run_cells(sandbox, "from absent_package.svm import SVC").steps[0].failure
    assert (failure.kind, failure.name) == ("ModuleNotFoundError", "absent_package")


def test_helper_modules_are_imported_but_replace_neither_data_nor_libraries(sandbox):
    helpers = {
        "utils.py": b"N = 1",
        "tools/kernel.py": b"N = 2",
        "colorsys.py": b"raise SystemError",
        "google.py": b"import os; os._exit(1)",
        "x.csv": b"8",
        "x.npy/odd.py": b"",
        f"{'n' * 300}.py": b"",
    }
    cell = "import colorsys, utils, tools.kernel\nprint(utils.N, tools.kernel.N, *open('x.csv'))"
    assert last_line(sandbox, cell, helpers=helpers) == "1 2 7"


def test_a_module_in_the_folder_comes_before_an_installed_package_as_in_jupyter(sandbox):
    # The grader has loaded psutil and joblib by then. It has not loaded the other two.
    data = {
        "psutil.py": b"N = 1",
        "joblib/__init__.py": b"",
        "joblib/memory.py": b"N = 2",
        "openpyxl.py": b"from psutil import N",
        "json.py": b"raise SystemError",
        "scipy/notes.txt": b"A folder of data is no package.",
    }
    cell = """
        import anyascii, joblib.memory, json, openpyxl, psutil, scipy.fft
        print(psutil.N, joblib.memory.N, openpyxl.N, anyascii.N, json.dumps(4))"""
    assert printed(sandbox, cell, data=data, helpers={"anyascii.py": b"N = 3"}) == "1 2 1 3 4"


def test_hugging_face_stays_offline_and_sees_its_cache_as_it_is(sandbox):
    data = {"library_data/huggingface/hub/snapshots/1f/words.json": b"{}"}
    cell = """
        import os
        hub, offline = os.environ["HF_HOME"] + "/hub", os.environ["HF_HUB_OFFLINE"]
        found = [os.path.isfile(f"{hub}/{each}/1f/words.json") for each in ("snapshots", "absent")]
        print(offline, *found)"""
    assert printed(sandbox, cell, data=data) == "1 True False"


def test_what_workers_and_native_code_print_keeps_its_place_and_stream(sandbox):
    cell = "import os\nprint(1)\nos.write(1, b'2\\n')\nos.write(2, b'warning 9\\n')\nprint(3)"
    assert printed(sandbox, cell).split() == ["1", "2", "3"]
