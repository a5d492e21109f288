"""Run notebooks in a real Jupyter kernel that sees only what a student's machine has."""

import os
import queue
import shutil
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.cache.store import Cache
from grader.files import Content, write_files
from grader.sandbox.policy import PACKAGE, import_path

# fmt: off
_SYSTEM = (
    "/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr", "/nix/store",
    "/Library", "/System",
)
# fmt: on
_INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH", "PYTHONPATH", "SYSTEMROOT", "COMSPEC", "WINDIR")
_QUICK = (
    "--HistoryManager.enabled=False",
    "--InteractiveShell.xmode=Minimal",
    # Nobody sees the figures. They are still drawn, but small, and once.
    '--InlineBackend.print_figure_kwargs={"bbox_inches": None, "dpi": 30}',
)
_STARTING_SECONDS = 300


class KernelLost(Exception):
    """The kernel has died, or a cell has run out of time."""

    def __init__(self, out_of_time: bool) -> None:
        self.out_of_time = out_of_time


@dataclass
class CellResult:
    error_kind: str = ""
    error: str = ""
    displays: list[dict[str, Any]] = field(default_factory=list)
    """The metadata of each thing that the cell displayed."""


class Kernel:
    """One kernel, for one notebook after another. Its imports stay, as they take the most time."""

    def __init__(
        self,
        name: str,
        cache: Cache,
        *,
        private: Sequence[Path] = (),
        fits_key: str = "",
        gives_feedback: bool = False,
    ) -> None:
        """Start it. With `fits_key`, it reads that data set's fit cache, and never adds to it."""
        from jupyter_client.kernelspec import KernelSpecManager
        from jupyter_client.manager import KernelManager

        self._home = Path(tempfile.mkdtemp(prefix="grader-kernel-")).resolve()
        self._folder, fonts = self._home / name, cache.folder / "kernel-fonts"
        # With no folders to search, the kernel is this very Python, whatever the user has set up.
        self._manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self._manager.start_kernel(
            extra_arguments=list(_QUICK),
            cwd=str(self._home),
            env=_environment(self._home, fonts, gives_feedback),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self._client = self._manager.client()
        python = [sys.prefix, sys.base_prefix, PACKAGE, *import_path(private)]
        system = [*_SYSTEM, *filter(None, [os.environ.get("SYSTEMROOT")])]
        shared = [self._home, fonts, *python, *system, *[cache.folder] * bool(fits_key)]
        try:
            self._client.start_channels(hb=False)
            self._client.wait_for_ready(_STARTING_SECONDS)
            self._call("imitate", list(map(str, shared)), list(map(str, private)))
            if fits_key:
                self._call("read_fits", str(cache.folder), fits_key)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)
        shutil.rmtree(self._home, ignore_errors=True)

    def begin(self, files: Mapping[str, Content], notebook: str) -> None:
        """Forget the last notebook, and get ready for this one in a new folder of these files."""
        shutil.rmtree(self._folder, ignore_errors=True)
        write_files(self._folder, files)
        self._call("start_afresh", str(self._folder), str((self._folder / notebook).parent))

    def run(self, code: str, seconds: float, silent: bool = False) -> CellResult:
        """Run one cell. Raises `KernelLost`."""
        request = self._client.execute(code, silent=silent, stop_on_error=False)
        result, deadline = CellResult(), time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                message = self._client.get_iopub_msg(timeout=0.5)
            except queue.Empty:
                if not self._manager.is_alive():
                    raise KernelLost(out_of_time=False) from None
                continue
            content = message["content"]
            match message["parent_header"].get("msg_id") == request and message["msg_type"]:
                case "error":
                    result.error_kind, result.error = content["ename"], content["evalue"]
                case "display_data":
                    result.displays.append(content["metadata"])
                case "status" if content["execution_state"] == "idle":
                    return result
        raise KernelLost(out_of_time=True)

    def _call(self, function: str, *arguments: object) -> None:
        """Call a function of `student_machine` inside the kernel."""
        module = '__import__("importlib").import_module("grader.authoring.student_machine")'
        result = self.run(f"{module}.{function}(*{arguments!r})", _STARTING_SECONDS, silent=True)
        if result.error_kind:
            raise RuntimeError(
                f"{function} failed in a kernel: {result.error_kind}: {result.error}"
            )


def _environment(home: Path, fonts: Path, gives_feedback: bool) -> dict[str, str]:
    """Leave out the instructor's variables, home folder and IPython profile."""
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(home)),
        "PYTHONUSERBASE": site.getuserbase(),
        "MPLCONFIGDIR": str(fonts),
        "OMP_NUM_THREADS": "1",
        "NOTEBOOK_GRADER": "0" if gives_feedback else "1",
        # `%pip install` leaves this Python as it is.
        "PIP_DRY_RUN": "1",
        "PIP_NO_INDEX": "1",
    }
