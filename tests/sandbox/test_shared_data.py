"""Large data files are shared by all runs, and behave as each run's own."""

import sqlite3

import pytest
from running import linux_only, new_sandbox, printed

from grader.sandbox import home

pytestmark = [linux_only, pytest.mark.slow]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with new_sandbox(tmp_path_factory) as opened:
        if opened.confinement is None:
            pytest.skip("notebooks cannot be confined here")
        yield opened


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr(home, "SHARED_BYTES", 4)
    (tmp_path / "large").write_text("large")
    (tmp_path / "small").write_text("s")
    sqlite3.connect(tmp_path / "base").execute("CREATE TABLE t (n)").connection.close()
    return {"in/large.txt": tmp_path / "large", "s": tmp_path / "small", "db": tmp_path / "base"}


def test_runs_read_one_copy_of_a_large_file(sandbox, data):
    cell = """
        import os
        print(open("in/large.txt").read(), os.stat("in/large.txt").st_ino, os.path.islink("s"))"""
    first = printed(sandbox, cell, data=data)
    assert first == printed(sandbox, cell, data=data)
    assert first.startswith("large ") and first.endswith(" False")


@pytest.mark.parametrize(
    "change",
    [
        "with open('in/large.txt', 'a') as file: file.write('r')",
        "try: open('in/large.txt', 'w').write('larger')\nexcept OSError: pass",
        "!printf r >> in/large.txt",
        "import ctypes, os\nlibc = ctypes.CDLL(None, use_errno=True)\n"
        "if (fd := libc.open(b'in/large.txt', os.O_WRONLY | os.O_APPEND)) < 0:\n"
        "    raise RuntimeError(os.strerror(ctypes.get_errno()))\nos.write(fd, b'r')",
    ],
)
def test_a_notebook_that_changes_one_changes_only_its_own(sandbox, data, change):
    read = "print(open('in/large.txt').read())"
    assert printed(sandbox, change, read, data=data) == "larger"
    assert printed(sandbox, read, data=data) == "large"
    assert data["in/large.txt"].read_text() == "large"


def test_a_database_can_be_written(sandbox, data):
    cell = """
        import sqlite3
        base = sqlite3.connect("db")
        base.execute("INSERT INTO t VALUES (7)").connection.commit()
        print(base.execute("SELECT n FROM t").fetchall())"""
    assert printed(sandbox, cell, data=data) == printed(sandbox, cell, data=data) == "[(7,)]"


def test_the_files_of_another_data_set_stay_closed(sandbox, data):
    where = printed(sandbox, "import os; print(os.readlink('in/large.txt'))", data=data)
    cell = f"import posix\ntry: posix.open({where!r}, 0)\nexcept OSError: print('refused')"
    assert printed(sandbox, cell) == "refused"
