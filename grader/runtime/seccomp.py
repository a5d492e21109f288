"""The system calls that Landlock leaves open and a notebook has no need of, as a BPF program."""

import errno
import os
import platform
import struct

# Audit code, and column of `_NUMBERS`.
ARCHITECTURES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# fmt: off
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217), "bpf": (321, 280), "chmod": (90, None), "chown": (92, None),
    "clone": (56, 220), "fallocate": (285, 47), "fanotify_init": (300, 262), "fchmod": (91, 52),
    "fchmodat": (268, 53), "fchown": (93, 55), "fchownat": (260, 54), "fcntl": (72, 25),
    "fremovexattr": (199, 16), "fsetxattr": (190, 7), "futimesat": (261, None),
    "inotify_add_watch": (254, 27), "ioctl": (16, 29), "ioprio_set": (251, 30), "kcmp": (312, 272),
    "keyctl": (250, 219), "kill": (62, 129), "lchown": (94, None), "lremovexattr": (198, 15),
    "lsetxattr": (189, 6), "memfd_create": (319, 279), "migrate_pages": (256, 238),
    "move_pages": (279, 239), "mq_open": (240, 180), "mq_unlink": (241, 181), "msgctl": (71, 187),
    "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, None),
    "openat": (257, 56), "perf_event_open": (298, 241), "prlimit64": (302, 261),
    "process_vm_readv": (310, 270), "process_vm_writev": (311, 271), "ptrace": (101, 117),
    "removexattr": (197, 14), "request_key": (249, 218), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "sched_setaffinity": (203, 122), "sched_setattr": (314, 274),
    "sched_setparam": (142, 118), "sched_setscheduler": (144, 119), "semctl": (66, 191),
    "semget": (64, 190), "semop": (65, 193), "semtimedop": (220, 192), "setns": (308, 268),
    "setpgid": (109, 154), "setpriority": (141, 140), "setsid": (112, 157), "setxattr": (188, 5),
    "shmat": (30, 196), "shmctl": (31, 195), "shmget": (29, 194), "socket": (41, 198),
    "socketpair": (53, 199), "symlink": (88, None), "symlinkat": (266, 36), "sync": (162, 81),
    "syncfs": (306, 267), "syslog": (103, 116), "tgkill": (234, 131), "tkill": (200, 130),
    "truncate": (76, 45), "unshare": (272, 97), "userfaultfd": (323, 282), "utime": (132, None),
    "utimensat": (280, 88), "utimes": (235, None), "bind": (49, 200), "connect": (42, 203),
    "sendmsg": (46, 211), "sendmmsg": (307, 269), "prctl": (157, 167), "mmap": (9, 222),
}
_REFUSED = (
    "socket", "tkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo", "ptrace", "process_vm_readv",
    "process_vm_writev", "kcmp", "truncate", "fallocate", "memfd_create", "shmget", "shmat",
    "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl",
    "mq_open", "mq_unlink", "add_key", "request_key", "keyctl", "bpf", "perf_event_open",
    "userfaultfd", "unshare", "setns", "setpriority", "sched_setscheduler", "sched_setparam",
    "sched_setattr", "sched_setaffinity", "ioprio_set", "migrate_pages", "move_pages",
    "inotify_add_watch", "fanotify_init", "syslog", "sync", "syncfs", "symlink", "symlinkat",
    "bind", "connect", "sendmsg", "sendmmsg",
)
# These report success and do nothing, so that `shutil.copy` and `start_new_session` still work.
# No process can leave the process group, which is how all of them are counted and ended.
_IGNORED = (
    "setsid", "setpgid", "chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat",
    "utime", "utimes", "futimesat", "utimensat", "setxattr", "lsetxattr", "fsetxattr",
    "removexattr", "lremovexattr", "fremovexattr",
)
# fmt: on

# From 424 on, numbers are the same everywhere. Those calls are missing to a notebook, whatever
# future kernels add, except pidfd_open, close_range, faccessat2 and epoll_pwait2.
_FIRST_NEW, _NEW_AND_ALLOWED = 424, (434, 436, 439, 441)
_LANDLOCK = (444, 445, 446)
_NEW_NAMESPACES = 0x7E020080
_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE = 8, 15, 1024
_SET_DUMPABLE = 4
_SHARED_ANONYMOUS, _LARGEST_PAGE = 0x21, 65536
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_PLAIN_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)

_Code = list[tuple[int, int, int, int]]
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_DENY = _ERRNO | errno.EPERM


def program(signals_are_scoped: bool, forks: bool = False) -> bytes:
    """With `forks`, a process can start a group of its own, confine itself, and be ended."""
    audit, column = ARCHITECTURES[platform.machine()]
    own = os.getpid()
    neither = os.O_WRONLY | os.O_RDWR
    # Landlock checks no right when a file is opened for neither reading nor writing. Before
    # version 3, it also lets a reader empty a file.
    unchecked = (neither, os.O_TRUNC, os.O_TRUNC | neither)
    rules: dict[str, _Code] = {
        **{name: _give(_DENY) for name in _REFUSED},
        **{name: _give(_ERRNO) for name in _IGNORED},
        "prlimit64": _choose(0, (0,), _ALLOW, _DENY),
        "clone": _choose(0, (0,), _ALLOW, _DENY, mask=_NEW_NAMESPACES),
        # A datagram socket could send to any address; a stream pair is only a pipe.
        "socketpair": _choose(1, (1,), _ALLOW, _DENY, mask=0xF),
        "fcntl": _choose(1, (_F_SETOWN, _F_SETOWN_EX, _F_SETLEASE), _DENY, _ALLOW),
        "ioctl": _choose(1, _PLAIN_IOCTLS, _ALLOW, _ERRNO | errno.ENOTTY),
        "open": _choose(1, unchecked, _DENY, _ALLOW, mask=os.O_TRUNC | neither),
        "openat": _choose(2, unchecked, _DENY, _ALLOW, mask=os.O_TRUNC | neither),
        # These would hide files and memory from the grader's count.
        "prctl": _choose(0, (_SET_DUMPABLE,), _DENY, _ALLOW),
        "mmap": _only_small_shared_memory(),
    }
    if forks:
        del rules["setsid"]
    elif not signals_are_scoped:
        rules["kill"] = _choose(0, (0, own, -own & 0xFFFFFFFF), _ALLOW, _DENY)
        rules["tgkill"] = _choose(0, (own,), _ALLOW, _DENY)

    missing = _give(_ERRNO | errno.ENOSYS)
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, audit), *missing, (_LOAD, 0, 0, 0)]
    for new in (*_NEW_AND_ALLOWED, *(_LANDLOCK if forks else ())):
        code += _when(new, _give(_ALLOW))
    code += [(_IF_AT_LEAST, 0, 1, _FIRST_NEW), *missing]
    for name, rule in rules.items():
        if (number := _NUMBERS[name][column]) is not None:
            code += _when(number, rule)
    return b"".join(struct.pack("HBBI", *line) for line in code + _give(_ALLOW))


def _only_small_shared_memory() -> _Code:
    """A page is enough for a lock."""
    flags, size_low, size_high = 16 + 8 * 3, 16 + 8, 16 + 8 + 4
    small = [(_LOAD, 0, 0, size_low), (_IF_AT_LEAST, 1, 0, _LARGEST_PAGE + 1), *_give(_ALLOW)]
    shared = [(_LOAD, 0, 0, size_high), *_when(0, small), *_give(_DENY)]
    code = [(_LOAD, 0, 0, flags), (_AND, 0, 0, _SHARED_ANONYMOUS)]
    return code + _when(_SHARED_ANONYMOUS, shared) + _give(_ALLOW)


def _give(verdict: int) -> _Code:
    return [(_RETURN, 0, 0, verdict)]


def _when(value: int, then: _Code) -> _Code:
    return [(_IF_EQUAL, 0, len(then), value), *then]


def _choose(
    argument: int, values: tuple[int, ...], match: int, otherwise: int, mask: int = 0xFFFFFFFF
) -> _Code:
    code = [(_LOAD, 0, 0, 16 + 8 * argument), (_AND, 0, 0, mask)]
    for value in values:
        code += _when(value, _give(match))
    return code + _give(otherwise)
