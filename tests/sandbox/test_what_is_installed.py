"""Packages work whole, libraries find the data that a course supplies, and Docker has limits."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from room import assignment_of, outcome, region
from running import failures, linux_only, new_sandbox, run_cells

from grader.errors import GraderError
from grader.files import write_files

CHECK = """
@check("q1", points=1)
def test_rows(student):
    assert student["rows"] == 2
"""
LOADING = ["import seaborn", region(1, "rows = len(seaborn.load_dataset('boats'))")]


@linux_only
def test_a_packages_files_under_share_are_readable_and_no_others(
    tmp_path, tmp_path_factory, monkeypatch
):
    site = "lib/python3/site-packages"
    record = b"../../../etc/maps/own.ini,,\n../../../share/maps/world.txt,,\nmaps.py,,\n"
    names = ["share/maps/world.txt", "etc/maps/own.ini", "share/exchange/work.txt", "etc/maps/key"]
    write_files(tmp_path, dict.fromkeys(names, b"1") | {f"{site}/maps-1.dist-info/RECORD": record})
    monkeypatch.syspath_prepend(tmp_path / site)
    with new_sandbox(tmp_path_factory) as sandbox:
        if not (sandbox.confinement and sandbox.confinement.landlock):
            pytest.skip("this machine has no Landlock")
        recording = run_cells(sandbox, *(f"open({str(tmp_path / name)!r})" for name in names))
    assert failures(recording) == [None, None, "PermissionError", "PermissionError"]


def test_a_library_reads_its_data_set_from_the_course(room):
    data = {"library_data/seaborn/boats.csv": b"oars\n2\n8\n"}
    assert outcome(room.marker(assignment_of(LOADING, CHECK, data))()) == ([1], "graded")


def test_a_data_set_that_is_not_supplied_says_how(room):
    loading = "import sklearn.datasets\nsklearn.datasets.fetch_covtype(download_if_missing=False)"
    with pytest.raises(GraderError, match="SCIKIT_LEARN_DATA=data/trial/library_data/scikit-learn"):
        room.marker(assignment_of([loading, region(1, "rows = 2")], CHECK))


WITHOUT_PTRACE = '''
    import sys
    from pathlib import Path
    from running import Launcher, Sandbox, run_cells
    from grader.model.settings import Limits

    FORKS = """
    import os, time
    for _ in range(8):
        if os.fork() == 0:
            time.sleep(1)
            os._exit(0)
    time.sleep(1.5)"""
    DELETED = """
    import tempfile, time
    files = [tempfile.TemporaryFile() for _ in range(3)]
    for file in files:
        file.write(bytes(3_000_000))
    time.sleep(1)"""
    with Sandbox(Launcher(Path(sys.argv[1]), modules=()), confined=True) as sandbox:
        assert sandbox.confinement.user is not None
        for cell in (FORKS, DELETED):
            [step] = run_cells(sandbox, cell, limits=Limits(memory_mb=350, disk_mb=4)).steps
            print(step.failure and step.failure.message)
'''


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("setpriv") or os.geteuid() != 0, reason="needs root on Linux")
def test_limits_are_measured_without_the_right_to_trace(tmp_path_factory):
    cache = tmp_path_factory.getbasetemp() / "sandbox-cache"
    python = [sys.executable, "-c", textwrap.dedent(WITHOUT_PTRACE), cache]
    done = subprocess.run(
        ["setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon", *python],
        cwd=Path(__file__).parents[1] / "support",
        env=os.environ | {"GRADER_LANDLOCK": "0"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["None", "it wrote more than 4 MB to disk"], done.stderr
