"""Collecting what cells show, within bounds."""

import base64
import io
import os
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import Literal

from grader.report import Output

MAX_OUTPUTS = 1_000
MAX_TEXT = 2_000_000
MAX_STEP_TEXT = 100_000
MAX_RICH = 16_000_000
MAX_ONE_RICH = 3_000_000
_TAIL = 10_000
_MEDIA = ("image/png", "image/jpeg", "image/svg+xml", "text/html", "text/markdown", "text/latex")

_Name = Literal["stdout", "stderr"]


class Outputs:
    """Past a bound the middle of a step's text is dropped: an answer often comes last."""

    def __init__(self, send: Callable[[Output | None], None]) -> None:
        self._send = send
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._pending: list[tuple[_Name, list[str]]] = []
        self._tail = ""
        self._count = self._text = self._step_text = self._rich = self._drained = 0
        # Native code and child processes write here.
        self._raw = tempfile.TemporaryFile(mode="a+b", buffering=0)  # noqa: SIM115
        os.dup2(self._raw.fileno(), 1)
        os.dup2(self._raw.fileno(), 2)

    def write(self, name: _Name, text: str) -> None:
        if os.getpid() != self._pid:
            os.write(1 if name == "stdout" else 2, text.encode(errors="replace"))
            return
        with self._lock:
            room = min(MAX_STEP_TEXT - self._step_text, MAX_TEXT - self._text)
            if self._count + len(self._pending) >= MAX_OUTPUTS:
                room = 0
            if kept := text[:room]:
                if not self._pending or self._pending[-1][0] != name:
                    self._pending.append((name, []))
                self._pending[-1][1].append(kept)
                self._step_text += len(kept)
                self._text += len(kept)
            if name == "stdout" and len(text) > room:
                self._tail = (self._tail + text[max(room, len(text) - _TAIL) :])[-_TAIL:]

    def show(self, kind: Literal["result", "display"], bundle: Mapping[str, object]) -> None:
        if os.getpid() != self._pid:
            return
        with self._lock:
            self._flush()
            text = _clean(str(bundle.get("text/plain", ""))[:_TAIL])
            if self._count >= MAX_OUTPUTS:
                self.write("stdout", f"{text}\n")
                return
            rich, room = {}, min(MAX_ONE_RICH, MAX_RICH - self._rich)
            for media in _MEDIA:
                content = bundle.get(media)
                if isinstance(content, bytes):
                    content = base64.b64encode(content).decode()
                if isinstance(content, str) and len(content.encode(errors="replace")) <= room:
                    rich[media] = _clean(content)
                    room -= len(rich[media].encode())
                    self._rich += len(content)
            self._emit(Output(kind, text, rich))

    def clear(self) -> None:
        with self._lock:
            if os.getpid() == self._pid and self._count < MAX_OUTPUTS:
                self._flush()
                self._emit(None)

    def finish_step(self, error: str = "") -> None:
        with self._lock:
            self._flush()
            if self._tail:
                self._emit(Output("stdout", _clean(f"\n[output shortened]\n{self._tail}")))
            if error:
                self._emit(Output("error", _clean(error[-_TAIL:])))
            self._tail, self._step_text = "", 0

    def drain(self) -> None:
        """Take in what was written below Python's streams."""
        with self._lock:
            size = os.fstat(self._raw.fileno()).st_size
            if size > self._drained and os.getpid() == self._pid:
                self._raw.seek(max(self._drained, size - 2 * MAX_STEP_TEXT))
                self.write("stdout", self._raw.read(2 * MAX_STEP_TEXT).decode(errors="replace"))
                self._drained = size

    def _flush(self) -> None:
        self.drain()
        pending, self._pending = self._pending, []
        for name, parts in pending:
            self._emit(Output(name, _clean("".join(parts))))

    def _emit(self, output: Output | None) -> None:
        self._count += 1
        self._send(output)


class Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, outputs: Outputs, name: _Name) -> None:
        self._outputs, self.name = outputs, name

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._outputs.write(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1 if self.name == "stdout" else 2

    def close(self) -> None:
        pass


def _clean(text: str) -> str:
    return text.encode(errors="replace").decode()
