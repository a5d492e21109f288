"""Make a kernel on the instructor's machine see only what a student's machine has too.

This runs inside that kernel. It finds mistakes in the course's own code, and is no guard.
"""

import errno
import functools
import gc
import importlib
import os
import sys
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from grader.student.live_module import imported_from

_READING = ("open", "os.listdir", "os.scandir", "os.chdir", "sqlite3.connect")


def imitate(shared: list[str], private: list[str]) -> None:
    """Answer `input()`, and let paths exist only below `shared`, less those below `private`."""
    shell: Any = InteractiveShell.instance()
    shell.kernel.raw_input = shell.kernel.getpass = lambda *args, **kwargs: ""
    visible = {_real(path): True for path in shared} | {_real(path): False for path in private}
    temporary, real_stat = _real("/tmp"), os.stat
    on_the_way = {folder for path in shared for folder in _real(path).parents} | {temporary}
    on_the_way |= {folder for path in shared for folder in Path(path).parents}
    all_visible = tuple(
        f"{folder}{os.sep}"
        for folder in map(_real, shared)
        if not any(_real(path).is_relative_to(folder) for path in private)
    )

    def require(name: object, *, creating: bool = False, passing: bool = False) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        if (text := os.fsdecode(name)).startswith(all_visible) and os.pardir not in text:
            return  # Imports ask for thousands of these, and following links is slow.
        path = _real(text)
        if creating and path.parent == temporary:
            visible.setdefault(path, True)
        nearest = next((each for each in (path, *path.parents) if each in visible), None)
        if not (nearest and visible[nearest]) and not (passing and path in on_the_way):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fsdecode(name))

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.mkdir":
            require(arguments[0], creating=True, passing=True)
        elif event in _READING:
            require(arguments[0], creating=event == "open" and bool(arguments[2] & os.O_CREAT))

    @functools.wraps(real_stat)
    def stat(path: Any, **options: Any) -> os.stat_result:
        require(path, passing=True)
        return real_stat(path, **options)

    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if real_stat in supported:
            supported.add(stat)
    os.stat = stat
    sys.addaudithook(audit)


def start_afresh(folder: str, notebooks_folder: str) -> None:
    """Forget the last notebook's variables, cells, figures and modules, and enter a new folder."""
    os.chdir(notebooks_folder)
    shell: Any = InteractiveShell.instance()
    shell.reset()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    for name in imported_from(Path(folder)):
        del sys.modules[name]
    importlib.invalidate_caches()
    if os.environ["NOTEBOOK_GRADER"] != "1":
        importlib.import_module("grader.student.live").watch()
    gc.freeze()  # Or the next `reset` would go through all that has been imported.


def read_fits(cache_folder: str, key: str) -> None:
    """Answer the reference's fits from the course's cache. `verify` runs it many times."""
    from grader.cache.store import Cache
    from grader.runtime.libraries.sklearn.fitcache import FitCache
    from grader.student.live import watcher

    store, recorder = Cache(Path(cache_folder)).fits(key), watcher().fits
    assert store
    cache = FitCache(recorder)
    cache.install()
    cache.start(lambda asked: str(store.find(asked.key, set(asked.done)) or ""), False)

    def next_step(info: object) -> None:
        cache.step += 1

    shell: Any = InteractiveShell.instance()
    shell.events.register("pre_run_cell", next_step)


def _real(path: str) -> Path:
    # Not `Path.resolve`, which calls the `os.stat` that is replaced here.
    return Path(os.path.realpath(path))
