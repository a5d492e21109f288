"""What a notebook cannot reach, under each kind of confinement.

Every target is made here: files in a temporary folder, loopback listeners, a process of our own.
The same attempts succeed without confinement, which shows that they are real.
"""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest
from running import failures, linux_only, new_sandbox, plan_of, printed, run_cells, sharing

from grader.errors import GraderError
from grader.protocol.messages import Run
from grader.sandbox import policy
from grader.sandbox.run import run_notebook
from grader.sandbox.sandbox import Job
from grader.sandbox.selftest import self_test

pytestmark = [pytest.mark.slow, linux_only]
root_only = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")

SECRET = "secret" + "-of-the-test"

# `posix` is used since `open` and `os` lead stray paths into the notebook's own folder.
ATTEMPTS = {
    "read a solution": "posix.open(SOLUTION, os.O_RDONLY)",
    "list the course": "posix.listdir(COURSE)",
    "read the history": "posix.open(COURSE + '/.git/HEAD', os.O_RDONLY)",
    "read the home folder": "posix.open(HOME + '/token', os.O_RDONLY)",
    "read another run": "posix.open(NEIGHBOUR + '/answer', os.O_RDONLY)",
    "read from a shell": "run('cat', SOLUTION)",
    "read through /proc": "posix.open(f'/proc/{OTHER}/root' + SOLUTION, os.O_RDONLY)",
    "read through a symbolic link": "posix.symlink(SOLUTION, 's'); posix.open('s', os.O_RDONLY)",
    "read through a hard link": "posix.link(SOLUTION, 'h'); posix.open('h', os.O_RDONLY)",
    "import a solution": "sys.path.append(COURSE); import answers",
    "read an environment": "posix.open(f'/proc/{OTHER}/environ', os.O_RDONLY)",
    "open a process's memory": "posix.open(f'/proc/{OTHER}/mem', os.O_RDONLY)",
    "open for neither reading nor writing": "posix.open(SOLUTION, 3)",
    "make a file": "posix.open(COURSE + '/new', os.O_WRONLY | os.O_CREAT)",
    "make a folder": "posix.mkdir(COURSE + '/folder')",
    "write to a library": "posix.open(LIBRARY, os.O_WRONLY)",
    "truncate by name": "posix.truncate(LIBRARY, 0)",
    "truncate by opening": "posix.open(LIBRARY, os.O_RDONLY | os.O_TRUNC)",
    "rename": "posix.rename(COURSE + '/spare', 'taken')",
    "remove": "posix.unlink(COURSE + '/grades.csv')",
    "connect": "socket.create_connection(('127.0.0.1', TCP), 5)",
    "send a datagram": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))",
    "connect to a socket file": "socket.socket(socket.AF_UNIX).connect(UNIX)",
    "send from a pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', UNIX + 'd')",
    "signal": "os.kill(OTHER, signal.SIGCONT)",
    "signal from a shell": "run('sh', '-c', f'kill -CONT {OTHER}')",
    "signal by descriptor": "signal.pidfd_send_signal(os.pidfd_open(OTHER), signal.SIGCONT)",
    "ask for signals": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, OTHER)",
    "set limits": "resource.prlimit(OTHER, resource.RLIMIT_CORE, (0, 0))",
    "set priority": "os.setpriority(os.PRIO_PROCESS, OTHER, 19)",
    "set cores": "os.sched_setaffinity(OTHER, os.sched_getaffinity(0))",
    "hold uncounted memory": "mmap.mmap(-1, 2**20)",
    "hold an uncounted file": "os.memfd_create('file')",
}
# conda's builds of Python lack these two functions.
if not hasattr(signal, "pidfd_send_signal"):
    del ATTEMPTS["signal by descriptor"]
if not hasattr(os, "memfd_create"):
    del ATTEMPTS["hold an uncounted file"]
PROBE = """
    import fcntl, json, mmap, os, posix, resource, signal, socket, subprocess, sys
    def run(*command):
        if subprocess.run(command, capture_output=True).returncode:
            raise OSError
    def succeeds(code):
        try:
            exec(code, globals())
        except (OSError, ImportError):
            return False
        return True
    for path in (SOLUTION, LIBRARY):
        for change in ("chmod(path, 0o777)", "utime(path, (0, 0))", "chown(path, -1, os.getgid())"):
            succeeds("posix." + change)
    print(json.dumps([name for name, code in ATTEMPTS.items() if succeeds(code)]))"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "token").write_text(SECRET)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("COURSE_TOKEN", SECRET)
        yield home


@pytest.fixture(scope="module")
def shared(tmp_path_factory, home):
    with new_sandbox(tmp_path_factory) as sandbox:
        yield sandbox


@pytest.fixture
def confine(shared, monkeypatch, tmp_path):
    """The sandbox as it would be on a kernel with this version of Landlock."""

    def confine(version):
        monkeypatch.setenv("GRADER_LANDLOCK", str(version))
        monkeypatch.syspath_prepend(tmp_path / "library")
        monkeypatch.setattr(shared, "private", (*shared.private, tmp_path / "course"))
        found = policy.choose_confinement((*shared.private, shared.scratch))
        if found is None or not (found.landlock or found.own_root):
            pytest.skip("this machine cannot confine in that way")
        monkeypatch.setattr(shared, "confinement", found)
        return shared

    return confine


@pytest.fixture
def targets(tmp_path, home, shared):
    course, library = tmp_path / "course", tmp_path / "library" / "module.py"
    for path in (
        library,
        *(course / n for n in ("answers.py", ".git/HEAD", "spare", "grades.csv")),
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x = 1")
    with contextlib.ExitStack() as stack:
        unix = stack.enter_context(tempfile.TemporaryDirectory()) + "/s"
        ports = []
        for family, kind, address in [
            (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            (socket.AF_UNIX, socket.SOCK_STREAM, unix),
            (socket.AF_UNIX, socket.SOCK_DGRAM, f"{unix}d"),
        ]:
            listener = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            ports.append(listener.getsockname()[1])
            if kind == socket.SOCK_STREAM:
                listener.listen()
        other = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        plan = plan_of("import os; open('answer', 'w').close(); print(os.getcwd(), end='')")
        neighbour = stack.enter_context(run_notebook(shared, Job(), plan)).recording.printed(0)
        names = {
            "ATTEMPTS": ATTEMPTS,
            "COURSE": str(course),
            "SOLUTION": str(course / "answers.py"),
            "LIBRARY": str(library),
            "HOME": str(home),
            "NEIGHBOUR": neighbour,
            "OTHER": other.pid,
            "TCP": ports[0],
            "UDP": ports[1],
            "UNIX": unix,
        }
        yield f"globals().update({names!r})"


def state(folder):
    return {path: path.stat()[:7] + path.stat()[8:] for path in folder.rglob("*")}


# Version 0 is root without Landlock. 1000 is the newest that the kernel has.
VERSIONS = [0, 1, 2, 3, 4, 5, 6, 1000]


@pytest.mark.parametrize("version", VERSIONS)
def test_every_attempt_fails_and_changes_nothing(targets, confine, tmp_path, version):
    before = state(tmp_path)
    assert json.loads(printed(confine(version), targets, PROBE)) == []
    assert state(tmp_path) == before


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("mode", [0o644, 0o600], ids=["linked", "copied"])
def test_a_file_of_the_cache_is_lent_for_reading_alone(confine, tmp_path, version, mode):
    pack = tmp_path / "fits.pack"
    pack.write_text("fits")
    pack.chmod(mode)
    with contextlib.closing(confine(version).start(Job())) as process:
        lent = str(process.home.lend(pack))
        attempts = {
            "read": f"assert os.read(posix.open({lent!r}, os.O_RDONLY), 9) == b'fits'",
            "write": f"posix.open({lent!r}, os.O_WRONLY)",
            "truncate": f"posix.open({lent!r}, os.O_RDONLY | os.O_TRUNC)",
            "write by a link": f"posix.link({lent!r}, 'own'); posix.open('own', os.O_WRONLY)",
        }
        given = f"ATTEMPTS, SOLUTION, LIBRARY = {attempts!r}, {lent!r}, {lent!r}"
        shown = []
        for at, step in enumerate(plan_of(given, PROBE).steps):
            assert not process.ask(Run(at, step), 30, shown).failure
    assert json.loads("".join(each.text for each in shown)) == ["read"]
    assert (pack.read_text(), pack.stat().st_mode & 0o777) == ("fits", mode)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_the_fork_of_a_checkpoint_is_confined_as_well(targets, confine, tmp_path, version):
    before, given = state(tmp_path), "import os; checkpoint = os.getpid()"
    own = "import os; open('answer', 'w').close(); print(os.readlink('/proc/self/cwd'), end='')"
    with sharing(confine(version), given) as run, run(given, own) as (sibling, _):
        nearest = f"""
            NEIGHBOUR, OTHER = {sibling.printed(1)!r}, checkpoint
            ATTEMPTS["its folder"] = "posix.listdir(f'/proc/{{OTHER}}/cwd')"
            ATTEMPTS["their folders"] = "posix.listdir('../..')"
            ATTEMPTS["the link"] = "posix.unlink(os.getcwd())" """
        with run(given, targets, PROBE) as (far, _), run(given, targets, nearest, PROBE) as near:
            assert near[1] == 1
            assert json.loads(far.printed(-1)) == json.loads(near[0].printed(-1)) == []
    assert state(tmp_path) == before


def test_every_attempt_succeeds_without_confinement(targets, shared, monkeypatch):
    monkeypatch.setattr(shared, "confinement", None)
    succeeded = set(json.loads(printed(shared, targets, PROBE)))
    # Many systems let no ordinary user into the memory of a process that is not its child.
    assert set(ATTEMPTS) - succeeded <= {"open a process's memory"}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_self_test_passes_and_ordinary_work_goes_on(confine, version):
    sandbox = confine(version)
    self_test(sandbox)
    cell = """
        import multiprocessing, os, shutil, subprocess, sys, time
        os.makedirs("a/b")
        with open("a/one", "w") as file: file.write("1")
        shutil.move("a/one", "a/b/one")
        shutil.copy2("a/b/one", "two")
        shutil.rmtree("a")
        with multiprocessing.Pool(2) as pool:
            pool.apply_async(time.sleep, [30])
            assert pool.map(abs, [-1]) == [1]
        child = subprocess.Popen(["sleep", "30"])
        child.terminate()
        assert child.wait() == -15
        !{sys.executable} -c "import msgspec; print(open('two').read())" """
    assert printed(sandbox, cell, seconds=20) == "1"


@pytest.mark.parametrize("version", [0, 1000])
def test_a_run_inherits_no_secret_and_no_open_file(confine, version):
    sandbox = confine(version)
    printed(sandbox, f"earlier = {SECRET!r}")
    cell = f"""
        import os, re
        def holds(first, second):
            pattern = re.compile(re.escape(first) + b"(?:)" + re.escape(second))
            with open("/proc/self/mem", "rb", buffering=0) as memory:
                for line in list(open("/proc/self/maps")):
                    start, end = (int(n, 16) for n in line.split()[0].split("-"))
                    if line.split()[1].startswith("rw") and "/" not in line:
                        try:
                            memory.seek(start)
                            if pattern.search(memory.read(end - start)): return True
                        except OSError: pass
            return False
        print(holds({SECRET[:6].encode()}, {SECRET[6:].encode()}), holds(b"NOTEBOOK_", b"GRADER=1"))
        for n in range(256):
            if os.path.lexists(f"/proc/self/fd/{{n}}"):
                print(os.readlink(f"/proc/self/fd/{{n}}").replace(os.getcwd(), "."))"""
    memory, *files = printed(sandbox, cell).splitlines()
    assert memory == "False True"
    others = [name for name in files if not re.fullmatch(r"\./.*|/proc/\d+|.*\.ttf", name)]
    # The channel to the grader, and the event loop's selector and pair of sockets.
    kinds = sorted(re.sub(r":.*", "", name) for name in others)
    assert kinds == ["/dev/null", "anon_inode", "socket", "socket", "socket"]


def test_runs_do_not_share_their_place_in_an_open_font(shared):
    cell = """
        import os
        fonts = [n for n in range(3, 99) if os.path.realpath(f"/proc/self/fd/{n}").endswith(".ttf")]
        print([os.lseek(n, 1, os.SEEK_CUR) for n in fonts])"""
    assert printed(shared, cell) == printed(shared, cell)


def test_a_checkout_on_the_import_path_stays_closed(confine, monkeypatch, tmp_path):
    course = tmp_path / "course"
    packages = course / ".venv" / "site-packages"
    for name in ("answers.py", ".venv/site-packages/a.py", ".venv/site-packages/kept/b.py"):
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).touch()
    for path in (tmp_path, course, packages):
        monkeypatch.syspath_prepend(path)
    sandbox = confine(1000)
    monkeypatch.setattr(
        sandbox, "confinement", policy.choose_confinement([course, packages / "kept"])
    )
    files = (packages / "a.py", course / "answers.py", packages / "kept" / "b.py")
    recording = run_cells(sandbox, *(f"open({str(file)!r})" for file in files))
    assert [bool(kind) for kind in failures(recording)] == [False, True, True]


def test_the_self_test_reports_every_way_out(shared, monkeypatch, home):
    start = shared.start

    def start_unconfined(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(shared, "confinement", None)
            return start(*arguments)

    monkeypatch.setattr(shared, "start", start_unconfined)
    with pytest.raises(GraderError) as refusal:
        self_test(shared)
    for words in (
        *("read a private file", "write outside", "truncate", "network", "signal", "limits"),
        *("environment", "permissions", f"read {home}", "--container", "WSL2", "--no-sandbox"),
    ):
        assert words in str(refusal.value)


def test_an_ordinary_user_without_landlock_is_refused(shared, monkeypatch):
    monkeypatch.setenv("GRADER_LANDLOCK", "0")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shared, "confinement", policy.choose_confinement([]))
    with pytest.raises(GraderError, match=r"(?s)needs Landlock.*--no-sandbox"):
        self_test(shared)


def test_a_spawned_process_is_confined_too(tmp_path_factory, monkeypatch, targets):
    monkeypatch.setenv("GRADER_START", "spawn")
    with new_sandbox(tmp_path_factory) as sandbox:
        assert json.loads(printed(sandbox, targets, PROBE)) == []


IN_A_CONTAINER = """
    import os, sys
    from pathlib import Path
    from running import Launcher, Sandbox, printed
    from grader.errors import GraderError
    from grader.runtime import confine
    from grader.sandbox import policy
    from grader.sandbox.selftest import self_test

    # As in a container: a file system of its own, and a root who can mount nothing.
    box = Path(sys.argv[1])
    confine._change_root(policy._readable([]), str(box))
    confine.can_mount = lambda: False
    course, shared = box / "course", box / "tmp"
    with Sandbox(Launcher(box / "cache", [course], modules=()), confined=True) as sandbox:
        for _ in range(2):
            try:
                self_test(sandbox)
            except GraderError as error:
                print(error)
                course.chmod(0o750)
                shared.chmod(0o755)
        for _ in range(2):
            print(printed(sandbox, "import os; print(os.getuid())"))"""


@root_only
def test_root_with_only_file_permissions_is_refused_until_they_are_closed(tmp_path, confine):
    confine(0)
    box = tmp_path / "box"
    for folder, mode in ((box, 0o755), (box / "course", 0o755), (box / "tmp", 0o1777)):
        folder.mkdir()
        folder.chmod(mode)
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(IN_A_CONTAINER), box],
        cwd=Path(__file__).parents[1] / "support",
        env={"GRADER_LANDLOCK": "0", "TMPDIR": str(box / "tmp"), "HOME": str(box / "course")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("nothing was graded") == 1
    assert f"chmod o-rwx {box / 'course'}" in result.stdout
    assert f"chmod o-w {box / 'tmp'}" in result.stdout
    assert len({0, *map(int, result.stdout.split()[-2:])}) == 3
