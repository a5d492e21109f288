"""What a process does to itself, for good, before it runs a notebook. Linux only."""

import contextlib
import ctypes
import os
import resource
import stat
import struct
from pathlib import Path
from typing import TYPE_CHECKING

from grader.protocol.confinement import Confinement
from grader.runtime import seccomp

if TYPE_CHECKING:
    from grader.protocol.messages import Setup

_LIBC = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REMOVE_DIR, _REMOVE_FILE, _MAKE_DIR, _MAKE_FILE = 1 << 4, 1 << 5, 1 << 7, 1 << 8
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE = _WRITE_FILE | _REMOVE_DIR | _REMOVE_FILE | _MAKE_DIR | _MAKE_FILE | _REFER | _TRUNCATE
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE

_SET_DUMPABLE, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 4, 22, 36, 38
_NEW_MOUNTS = 0x20000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_CAN_CHROOT_AND_MOUNT = 1 << 18 | 1 << 21
_SPARE_TASKS = 2048
SCOPES_SIGNALS = 6
"""The first Landlock version that keeps signals inside the sandbox."""
_listdir = os.listdir  # As it is before a notebook's paths are redirected.


def landlock_version() -> int:
    try:
        return _libc("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def can_mount() -> bool:
    """Root can, except in most containers."""
    sets = _buffer(bytes(24))
    _libc("capget", _capability_header(), sets)
    return bool(struct.unpack_from("I", sets)[0] & _CAN_CHROOT_AND_MOUNT == _CAN_CHROOT_AND_MOUNT)


def adopt_orphans() -> None:
    _libc("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def limit_resources(setup: "Setup") -> None:
    """Limits for each process. The grader watches the sum over all of them."""
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    address_space = mapped + setup.memory_bytes + 2**30
    # The kernel counts a user's tasks over the whole machine, and never counts root's.
    tasks = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    alone = setup.confinement and setup.confinement.user is not None
    for which, value in [
        (resource.RLIMIT_NPROC, _SPARE_TASKS + (0 if alone else tasks)),
        (resource.RLIMIT_AS, address_space),
        (resource.RLIMIT_FSIZE, setup.file_bytes),
        (resource.RLIMIT_CPU, setup.cpu_seconds),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ]:
        ceiling = resource.getrlimit(which)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(which, (allowed, allowed))
    # If the machine runs out of memory, the notebook should go, not the grader.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def confine(confinement: Confinement, folder: str, forks: bool = False) -> None:
    """A process that `forks` runs, each of which confines itself further, keeps what that takes."""
    if len(_listdir("/proc/self/task")) > 1:
        raise OSError("a thread is already running, and would not be confined")
    if confinement.user is not None:
        if confinement.own_root:
            _change_root(confinement.readable, folder)
        os.setgroups([])
        os.setgid(confinement.user)
        os.setuid(confinement.user)
        _libc("prctl", _SET_DUMPABLE, 1, 0, 0, 0)
    _libc("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if confinement.landlock:
        _apply_landlock(confinement, folder, "/proc" if forks else "/proc/self")
    # With no capabilities and no way to regain them, root is an ordinary owner of its files.
    _libc("capset", _capability_header(), _buffer(bytes(24)))
    scoped = confinement.landlock >= SCOPES_SIGNALS or confinement.user is not None
    program = _buffer(seccomp.program(signals_are_scoped=scoped, forks=forks))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(program))
    _libc("prctl", _SET_SECCOMP, 2, _buffer(header), 0, 0)


def _apply_landlock(confinement: Confinement, folder: str, processes: str) -> None:
    version = confinement.landlock
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    scopes = 0b11 if version >= SCOPES_SIGNALS else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = _libc("syscall", _CREATE_RULESET, _buffer(attributes), len(attributes), 0)
    rules = [(path, _READ) for path in (*confinement.readable, processes)]
    for path, access in [*rules, (folder, _READ | _WRITE), (os.devnull, _READ | _WRITE)]:
        try:
            target = os.open(path, os.O_PATH)
        except OSError:
            continue
        is_folder = stat.S_ISDIR(os.fstat(target).st_mode)
        allowed = access & handled & (handled if is_folder else _FOR_FILES)
        _libc("syscall", _ADD_RULE, ruleset, 1, _buffer(struct.pack("=Qi", allowed, target)), 0)
        # A rule holds for an inode, and /proc makes a new one unless this one is kept open.
        if path != "/proc/self":
            os.close(target)
    _libc("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _change_root(readable: tuple[str, ...], folder: str) -> None:
    """Make a file system of only these paths, in mounts that no other process sees."""
    root = os.path.join(os.path.dirname(folder), "root")
    os.umask(0o022)
    os.makedirs(root, exist_ok=True)
    _libc("unshare", _NEW_MOUNTS)
    _libc("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    _libc("mount", b"tmpfs", os.fsencode(root), b"tmpfs", 0, b"mode=755")
    for path in filter(os.path.exists, (*readable, "/proc", os.devnull, folder)):
        target = root + path
        if path.startswith("/proc/") or os.path.lexists(target):
            continue
        os.makedirs(target if os.path.isdir(path) else os.path.dirname(target), exist_ok=True)
        if not os.path.isdir(path):
            Path(target).touch()
        _libc("mount", os.fsencode(path), os.fsencode(target), None, _BIND | _RECURSIVE, None)
        if path != folder:
            kept = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            flags = _REMOUNT | _BIND | _READ_ONLY | kept
            _libc("mount", None, os.fsencode(target), None, flags, None)
    os.chroot(root)
    os.chdir(folder)


def _capability_header() -> ctypes.Array[ctypes.c_char]:
    return _buffer(struct.pack("Ii", 0x20080522, 0))


def _buffer(content: bytes) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(content, len(content))


def _libc(name: str, *arguments: object) -> int:
    function = getattr(_LIBC, name)
    result: int = function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result
