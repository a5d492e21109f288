"""Making a notebook that was written for Colab or a laptop run here unchanged."""

import builtins
import functools
import getpass
import io
import os
import random
import sys
import types
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import numpy as np

_MAX_QUESTIONS = 100


def seed_everything() -> None:
    """Seed the global generators, and every generator that is later made without a seed."""
    entropy = random.Random(0)
    np.random.bit_generator.randbits = entropy.getrandbits  # type: ignore[attr-defined]
    real_seed = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, entropy.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    random.seed = types.MethodType(seed, random._inst)
    random.seed(0)
    np.random.seed(0)


class Keyboard:
    """Nobody is there: every question gets an empty line."""

    def __init__(self) -> None:
        self.questions = 0
        builtins.input = getpass.getpass = self.answer  # type: ignore[assignment]
        sys.breakpointhook = lambda *args, **kwargs: None

    def answer(self, prompt: object = "") -> str:
        self.questions += 1
        if self.questions > _MAX_QUESTIONS:
            raise EOFError("nobody can type an answer during grading")
        print(prompt)
        return ""


def find_data_anywhere(folder: str, names: tuple[str, ...]) -> None:
    """Whatever path leads to a data file on the student's machine leads to it here too."""
    real_stat, real_chdir, real_listdir = os.stat, os.chdir, os.listdir
    by_name = {name.rpartition("/")[2].lower(): os.path.join(folder, name) for name in names}

    def is_here(path: Any) -> bool:
        try:
            real_stat(path)
        except (OSError, ValueError):
            return False
        return f"{os.path.abspath(path)}{os.sep}".startswith(f"{folder}{os.sep}")

    def locate(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not isinstance(text, str):
            return path
        data = by_name.get(text.replace("\\", "/").rpartition("/")[2].lower())
        return data if data and not is_here(text) and not _is_a_library_file(text) else path

    def _is_a_library_file(path: str) -> bool:
        return "site-packages" in path and os.access(path, os.R_OK)

    def redirected(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*(locate(first) for first in args[:1]), *args[1:], **kwargs)

        return call

    def chdir(path: Any) -> None:
        if isinstance(path, int) or is_here(path):
            real_chdir(path)

    def listdir(path: Any = ".") -> Any:
        drive = isinstance(path, str | Path) and str(path).startswith(("/content", "drive/"))
        return real_listdir(folder if drive else path)

    builtins.open = io.open = redirected(io.open)
    os.stat = redirected(real_stat)
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if real_stat in supported:
            supported.add(os.stat)
    os.chdir, os.listdir = chdir, listdir


def imitate_colab(folder: str, names: tuple[str, ...]) -> None:
    def nothing(*args: Any, **kwargs: Any) -> None:
        pass

    def upload(*args: Any, **kwargs: Any) -> dict[str, bytes]:
        return {name: Path(folder, name).read_bytes() for name in names}

    parts: dict[str, dict[str, Any]] = {
        "drive": {"mount": nothing, "flush_and_unmount": nothing},
        "files": {"upload": upload, "download": nothing},
        "output": {"enable_custom_widget_manager": nothing, "clear": nothing},
    }
    try:
        import google  # type: ignore[import-not-found,import-untyped,unused-ignore]
    except ImportError:
        google = _module("google", {})
    modules = {name: _module(f"google.colab.{name}", part) for name, part in parts.items()}
    google.colab = _module("google.colab", modules)


def _module(name: str, members: dict[str, Any]) -> Any:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    return module
