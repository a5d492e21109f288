"""Imitate Colab's modules, otter, `input()` and the commands that install or download."""

import builtins
import functools
import getpass
import os
import pdb
import re
import subprocess
import sys
import types
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from IPython.core import debugger
from matplotlib.figure import Figure

from grader.protocol.limitations import Limitation
from grader.runtime.limitations import LIMITATIONS

NOT_FETCHED = "Nothing is installed or downloaded during grading."

_MAX_QUESTIONS = 100
_FETCHES = re.compile(
    r"(?:^|[\s/\\])(?:pip[\d.]*|conda|mamba|apt|apt-get|uv)(?:\.exe)?\s+(?:-\S+\s+)*"
    r"(?:install|uninstall|add|update|upgrade)\b|(?:^|[;&|])\s*(?:wget|curl|gdown)\s"
)


class Keyboard:
    """Nobody is there: every question gets an empty line."""

    def __init__(self) -> None:
        self.questions = 0

    def install(self) -> None:
        builtins.input = getpass.getpass = self.answer  # type: ignore[assignment]
        sys.breakpointhook = pdb.set_trace = debugger.set_trace = _nothing
        for name in ("ginput", "waitforbuttonpress"):
            setattr(Figure, name, lambda *args, **kwargs: list(self.answer()))

    def answer(self, prompt: object = "") -> str:
        LIMITATIONS.note(Limitation.INPUT)
        self.questions += 1
        if self.questions > _MAX_QUESTIONS:
            raise EOFError("nobody can type an answer during grading")
        print(prompt)
        return ""


def fetch_nothing() -> None:
    """Commands that install or download succeed, and do nothing.

    Left to fail, `check_call` would end its cell, and `wget -O` would empty a data file.
    """
    real_init, real_system = subprocess.Popen.__init__, os.system

    @functools.wraps(real_init)
    def init(self: Any, args: Any, *more: Any, **options: Any) -> None:
        words = args if isinstance(args, list | tuple) else [args]
        if _FETCHES.search(" ".join(map(str, words))):
            quiet = [sys.executable, "-S", "-c", f"print({NOT_FETCHED!r})"]
            args = f"echo {NOT_FETCHED}" if options.get("shell") else quiet
        real_init(self, args, *more, **options)

    subprocess.Popen.__init__ = init  # type: ignore[method-assign]
    os.system = lambda command: 0 if _FETCHES.search(str(command)) else real_system(command)


def imitate_colab(folder: str, names: tuple[str, ...]) -> None:
    def upload(*args: Any, **kwargs: Any) -> dict[str, bytes]:
        if len(names) > 1:  # The student may have chosen only one of them.
            LIMITATIONS.note(Limitation.INPUT)
        return {name: Path(folder, name).read_bytes() for name in names}

    parts: dict[str, dict[str, Any]] = {
        "drive": {"mount": _nothing, "flush_and_unmount": _nothing},
        "auth": {"authenticate_user": _nothing},
        "data_table": {"enable_dataframe_formatter": _nothing, "load_ipython_extension": _nothing},
        "files": {"upload": upload, "download": _nothing},
        "output": {"enable_custom_widget_manager": _nothing, "clear": _nothing},
    }
    try:
        import google  # type: ignore[import-not-found,import-untyped,unused-ignore]
    except ImportError:
        google = _module("google", {})
    modules = {name: _module(f"google.colab.{name}", part) for name, part in parts.items()}
    google.colab = _module("google.colab", modules)


class _OtterNotebook:
    """Takes the place of `otter.Notebook`, whose checks and exports have no part in grading."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _nothing


def imitate_otter() -> None:
    _module("otter", {"Notebook": _OtterNotebook})


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _module(name: str, members: dict[str, Any]) -> Any:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    return module
