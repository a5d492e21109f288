"""What a notebook may read: Python, its packages, and the system's programs. Nothing else."""

import contextlib
import itertools
import os
import platform
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

import grader
from grader.protocol.confinement import Confinement

PACKAGE = Path(grader.__file__).resolve().parent

# fmt: off
_SYSTEM = (
    "/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64",
    "/usr/libexec", "/usr/share", "/usr/local/bin", "/usr/local/lib", "/usr/local/share/fonts",
    "/nix/store", "/etc/ld.so.cache", "/etc/localtime", "/etc/fonts", "/etc/os-release",
    "/etc/mime.types", "/dev/zero", "/dev/urandom", "/dev/random", "/proc/cpuinfo",
    "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu", "/sys/fs/cgroup/cpu.max",
    "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
    "/etc/alternatives",
)
# fmt: on


def import_path(private: Sequence[Path]) -> list[str]:
    """`sys.path` without the folders that only happen to be on it.

    An editable install puts a whole checkout there, and `python -m` the current folder.
    """
    libraries = {Path(path).resolve() for path in sysconfig.get_paths().values()}
    accidental = {PACKAGE.parent, Path.cwd().resolve(), *private}
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    home = Path(os.path.expanduser("~")).resolve()
    kept = []
    for entry in filter(None, sys.path):
        path = Path(entry).resolve()
        installed = path in libraries or path.name in ("site-packages", "dist-packages")
        related = any(path.is_relative_to(p) or p.is_relative_to(path) for p in accidental)
        if installed or path.is_relative_to(standard) or not (related or home.is_relative_to(path)):
            kept.append(entry)
    return kept


def secrets_of(course: Path) -> list[Path]:
    """List what notebooks must not read: the course, less a Python or a grader kept inside it."""
    needed = (PACKAGE, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
    whole = [] if any(path.is_relative_to(course.resolve()) for path in needed) else [course]
    return [*whole, *(course / part for part in ("solutions", "autograder_tests", "data", ".git"))]


def choose_confinement(private: Sequence[Path]) -> Confinement | None:
    """The strongest confinement that this machine offers, or None."""
    offered = confinement_on_offer()
    return offered and replace(offered, readable=_readable(private))


def confinement_on_offer() -> Confinement | None:
    """The same, with nothing to read yet."""
    if sys.platform != "linux":
        return None
    from grader.runtime import confine, seccomp

    if platform.machine() not in seccomp.ARCHITECTURES:
        return None
    # The setting can only lower the version: it lets older kernels' paths be tested on a new one.
    version = min(confine.landlock_version(), int(os.environ.get("GRADER_LANDLOCK") or 1000))
    if version:
        return Confinement(version, user=None, own_root=False, readable=())
    if os.geteuid() == 0:
        return Confinement(0, user=0, own_root=confine.can_mount(), readable=())
    return None


def _readable(private: Sequence[Path]) -> tuple[str, ...]:
    prefixes = (Path(prefix) for prefix in {sys.prefix, sys.base_prefix})
    python = [prefix / part for prefix in prefixes for part in ("bin", "lib", "pyvenv.cfg")]
    python.append(PACKAGE)
    # Debian's is a link into /etc, and `%autoreload` reads every module that is loaded.
    if customising := getattr(sys.modules.get("sitecustomize"), "__file__", None):
        python.append(Path(customising))
    python += [prefix / "share" for prefix in prefixes if (prefix / "conda-meta").is_dir()]
    python += _installed_elsewhere(import_path(private))
    found: set[str] = set()
    for named in filter(os.path.exists, (*_SYSTEM, *import_path(private), *map(str, python))):
        real = Path(named).resolve()
        parts = list(_without(real, private))
        # A root made of mounts also needs the names that are links, such as /bin.
        found.update(map(str, parts), [os.path.abspath(named)] if parts == [real] else [])
    return tuple(sorted(found))


def _installed_elsewhere(import_folders: Sequence[str]) -> list[Path]:
    """List what packages have installed outside their own folder, as under `share/`.

    All of `share/` would be too much: nbgrader keeps students' work there, and Jupyter its tokens.
    """
    found = set[str]()
    for folder in import_folders:
        for record in Path(folder).glob("*.dist-info/RECORD"):
            with contextlib.suppress(OSError), open(record, "rb") as lines:
                # Installers sort the lines, so those that begin with `../` come first.
                for line in itertools.takewhile(lambda line: line[:1] in b'."', lines):
                    parts = os.fsdecode(line).strip('"').partition(",")[0].split("/")
                    below = [part for part in parts if part != ".."]
                    if parts[0] == ".." and below[0] != "bin":
                        has_own_folder = len(below) > 2 and below[0] != "etc"
                        found.add(os.path.join(folder, *(parts[:-1] if has_own_folder else parts)))
    outermost: list[Path] = []
    for each in sorted(Path(os.path.normpath(path)) for path in found):
        if not (outermost and each.is_relative_to(outermost[-1])):
            outermost.append(each)
    return outermost


def _without(path: Path, private: Sequence[Path]) -> Iterator[Path]:
    """Landlock can only allow, so a folder with something private below it is allowed in parts."""
    if path in private:
        return
    if not any(secret.is_relative_to(path) for secret in private):
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _without(child, private)
