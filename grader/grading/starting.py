"""Start a sandbox, and test it in the background.

Its warm parent takes seconds to import the scientific stack. So a command starts it first, and only
then imports the engine: keep this module clear of NumPy, the checks and marking.
"""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from grader.cache.outside import installed_packages
from grader.cache.store import Cache, code_digest, digest
from grader.notebook.file import Notebook
from grader.notebook.statements import imported_modules, module_names
from grader.protocol.library_data import LIBRARY_DATA
from grader.sandbox.launch import Launcher

if TYPE_CHECKING:
    from grader.sandbox.sandbox import Sandbox

Confine = Literal["always", "where possible", "never"]


@dataclass(frozen=True)
class StartingSandbox:
    """A sandbox that has yet to pass its tests."""

    _sandbox: "Sandbox"
    _tests: Future[None]

    @contextlib.contextmanager
    def for_own_code(self) -> Iterator["Sandbox"]:
        """Use it meanwhile, for the course's code alone. The block ends when the tests have passed.

        If they fail, their `GraderError` takes the place of any other, as it names the cause.
        """
        try:
            yield self._sandbox
        except Exception:
            self._tests.result()
            raise
        self._tests.result()

    def tested(self) -> "Sandbox":
        self._tests.result()
        return self._sandbox


@contextlib.contextmanager
def start_sandbox(
    modules: Sequence[str],
    cache: Cache,
    confine: Confine = "where possible",
    private: Sequence[Path] = (),
    for_many: bool = True,
) -> Iterator[StartingSandbox]:
    """Start a sandbox that imports these modules ahead. See `imported_ahead`."""
    private = [path for path in private if os.path.exists(path)]
    launcher = Launcher(cache.folder, private, modules, for_many)
    with contextlib.ExitStack() as stack:
        stack.callback(launcher.close)
        from grader.sandbox.sandbox import Sandbox
        from grader.sandbox.selftest import require_confinement

        sandbox = Sandbox(launcher, confined=confine != "never")
        stack.pop_all()
    with sandbox:
        if confine == "always":
            require_confinement(sandbox)
        elif sandbox.confinement and sandbox.confinement.user is not None:
            # Another user may be unable to read this Python, and the code is the user's own.
            sandbox.confinement = None
        with ThreadPoolExecutor(1) as pool:
            yield StartingSandbox(sandbox, pool.submit(_test, sandbox, cache, confine))


def imported_ahead(
    starter: Notebook,
    data: Collection[str],
    libraries: Sequence[str],
    other_code: Iterable[str] | None,
) -> list[str]:
    """List the starter's imports, and some common `libraries`. Others are part of the answer.

    `data` are the names of the data files. `other_code` is all that will be run besides the
    reference, or None if that is not known. Any of it may want scikit-learn, and the fit cache.
    """
    if "sklearn" not in libraries and (
        other_code is None or any("sklearn" in text for text in other_code)
    ):
        libraries = [*libraries, "sklearn"]
    code = [cell.source for cell in starter.cells if cell.kind == "code"]
    own = {cell.file.partition("/")[0].removesuffix(".py") for cell in starter.cells}
    own |= module_names(data)
    imported = {name for source in code for name in imported_modules(source)}
    if any(name.startswith(f"{LIBRARY_DATA}/") for name in data):
        imported = set()  # Some libraries look for their cache once, when they are imported.
    return sorted(name for name in {*libraries, *imported} if name.partition(".")[0] not in own)


def _test(sandbox: "Sandbox", cache: Cache, confine: Confine) -> None:
    """Test confinement every time, and recording once for each set of installed packages."""
    from grader.sandbox.selftest import self_test, try_recording

    if confine == "always":
        self_test(sandbox)
    key = digest("recording works", code_digest(), installed_packages())
    if not cache.read(key):
        try_recording(sandbox)
        cache.write(key, b"yes")
