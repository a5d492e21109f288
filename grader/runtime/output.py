"""Collect what cells print and display, within size limits."""

import base64
import io
import os
import re
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import Literal

from grader.model.output import Output
from grader.protocol.recording import only_names_objects

MAX_OUTPUTS = 2_000
MAX_STEP_OUTPUTS = 400
MAX_TEXT = 4_000_000
MAX_STEP_TEXT = 1_000_000
MAX_RICH = 16_000_000
MAX_ONE_RICH = 3_000_000
_TAIL = 10_000
_MEDIA = ("image/png", "image/jpeg", "image/svg+xml", "text/html", "text/markdown", "text/latex")
_LEAVES_A_TRACE = re.compile(r"application/(vnd\.[\w.+-]{1,80}|javascript)|text/html", re.ASCII)

_Name = Literal["stdout", "stderr"]
_DESCRIPTORS: dict[_Name, int] = {"stdout": 1, "stderr": 2}


class Outputs:
    """Past a bound the middle of a step's text is dropped: an answer often comes last."""

    def __init__(self, send: Callable[[Output | None], None]) -> None:
        self._send = send
        self._lock = threading.RLock()
        self._pending: list[tuple[_Name, list[str]]] = []
        self._tail = ""
        self._clears_first = self._cut = False
        self._count = self._step_count = self._text = self._step_text = self._rich = 0
        self.claim()

    def claim(self) -> None:
        """Become the outputs of this process, with files that it shares with no earlier one."""
        self._pid = os.getpid()
        # Native code and child processes write here.
        self._raw = {name: tempfile.TemporaryFile("a+b", 0) for name in _DESCRIPTORS}  # noqa: SIM115
        self._drained = dict.fromkeys(_DESCRIPTORS, 0)
        for name, descriptor in _DESCRIPTORS.items():
            os.dup2(self._raw[name].fileno(), descriptor)

    def write(self, name: _Name, text: str) -> None:
        if os.getpid() != self._pid:
            os.write(_DESCRIPTORS[name], text.encode(errors="replace"))
            return
        with self._lock:
            self._drain()
            self._keep(name, text)

    def show(self, kind: Literal["result", "display"], bundle: Mapping[str, object]) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._flush()
            text = _clean(str(bundle.get("text/plain", "")))
            if self._is_full() or len(text) > self._room():
                self._keep("stdout", "" if only_names_objects(text) else f"{text}\n")
                return
            self._step_text, self._text = self._step_text + len(text), self._text + len(text)
            rich, room = {}, min(MAX_ONE_RICH, MAX_RICH - self._rich)
            for media in _MEDIA:
                content = bundle.get(media)
                if isinstance(content, bytes):
                    content = base64.b64encode(content).decode()
                if isinstance(content, str) and len(content.encode(errors="replace")) <= room:
                    rich[media] = _clean(content)
                    room -= len(rich[media].encode())
                    self._rich += len(content)
            # Only the type is kept of what needs a script or is too large, for the page to say so.
            for media in [each for each in bundle if _LEAVES_A_TRACE.fullmatch(str(each))][:5]:
                rich.setdefault(str(media), "")
            self._emit(Output(kind, text, rich))

    def clear(self, wait: bool) -> None:
        """With `wait`, only when the cell shows something more."""
        if os.getpid() == self._pid and not self._is_full():
            with self._lock:
                self._flush()
                self._clears_first = wait
                if not wait:
                    self._emit(None)

    def finish_step(self, error: str = "", ends_cell: bool = True) -> bool:
        """Send what is left of a step's output, and tell whether any printed text was dropped."""
        with self._lock:
            self._flush()
            if self._tail:
                gap = "\n[output shortened]\n" if self._cut else ""
                self._emit(Output("stdout", _clean(gap + self._tail)))
            if error:
                self._emit(Output("error", _clean(error[-_TAIL:])))
            self._tail, self._step_text, self._step_count = "", 0, 0
            self._clears_first &= not ends_cell
            cut, self._cut = self._cut, False
        return cut

    def _is_full(self) -> bool:
        room = min(MAX_OUTPUTS - self._count, MAX_STEP_OUTPUTS - self._step_count)
        return len(self._pending) >= room

    def _room(self) -> int:
        room = min(MAX_STEP_TEXT - self._step_text, MAX_TEXT - self._text)
        return 0 if self._is_full() else room

    def _keep(self, name: _Name, text: str) -> None:
        room = self._room()
        if kept := text[:room]:
            if not self._pending or self._pending[-1][0] != name:
                self._pending.append((name, []))
            self._pending[-1][1].append(kept)
            self._step_text += len(kept)
            self._text += len(kept)
        if name == "stdout" and len(text) > room:
            self._cut |= len(self._tail) + len(text) - room > _TAIL
            self._tail = (self._tail + text[max(room, len(text) - _TAIL) :])[-_TAIL:]

    def _drain(self) -> None:
        """Take in what was written below Python's streams."""
        for name, raw in self._raw.items():
            size = os.fstat(raw.fileno()).st_size
            if size > self._drained[name]:
                start = raw.seek(max(self._drained[name], size - 2 * MAX_STEP_TEXT))
                self._cut |= name == "stdout" and start > self._drained[name]
                self._keep(name, raw.read(size - start).decode(errors="replace"))
            self._drained[name] = size

    def _flush(self) -> None:
        self._drain()
        pending, self._pending = self._pending, []
        for name, parts in pending:
            self._emit(Output(name, _clean("".join(parts))))

    def _emit(self, output: Output | None) -> None:
        if self._clears_first:
            self._clears_first = False
            self._emit(None)
        self._count += 1
        self._step_count += 1
        self._send(output)


class Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, outputs: Outputs, name: _Name) -> None:
        self._outputs = outputs
        self.name: _Name = name

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._outputs.write(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _DESCRIPTORS[self.name]

    def close(self) -> None:
        pass


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()
