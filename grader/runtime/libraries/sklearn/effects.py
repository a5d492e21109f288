"""Record and replay a call's warnings and random state."""

import contextlib
import os
import struct
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sklearn
from msgspec import Struct

from grader.runtime.libraries.sklearn import libsvm, options

_LIBRARIES = ("numpy", "scipy", "sklearn", "pandas", "joblib")
_SITES = {os.path.dirname(library.__path__[0]) for library in (np, sklearn)}
_FOLDERS = [os.path.join(site, name, "") for site in _SITES for name in _LIBRARIES]
_TAIL = struct.Struct("<iid")
_STATE_WORDS = 624
STATE_BYTES = 4 * _STATE_WORDS + _TAIL.size
_SEEDERS = ("sklearn.", "numpy.random._pickle", __name__)
"""They make a generator only to give it a seed or a state, so its entropy decides nothing."""
_GIVEN_ONCE = "Your stop_words may be inconsistent"
"""A vectorizer remembers this warning by an address, which means nothing in another process."""
_WARN = warnings.warn
"""Many notebooks silence warnings by replacing it."""
GLOBAL_GENERATOR: Any = np.random.mtrand._rand
_bit_generator: Any = np.random.bit_generator
_scratch = np.random.RandomState(0)

forget_shown_warnings: Callable[[], None] = vars(warnings)["_filters_mutated"]
"""Lets a warning that has been shown once be shown again. Nearly every real call has this effect,
as it changes the filters for a moment."""


class Warned(Struct, array_like=True):
    text: str
    category: tuple[str, str]
    filename: str
    line: int
    module: str


class Effects(Struct, array_like=True):
    draws: int = 0
    """The seeds that it drew from the global generator, and did not use."""
    generators: int = 0
    """Each generator that is made takes from the run's entropy, even if it is given a seed."""
    state: bytes = b""
    """The global generator's state afterwards, if the result depends on it."""
    warned: list[Warned] = []
    """The warnings that Python's default rule shows."""

    def can_warn_again(self) -> bool:
        """Whether each warning is now ignored or shown by the default rule, in the same words."""
        return warnings.warn is _WARN and all(
            _action(warned) in ("default", "ignore") and options.is_worded_as_usual(warned.text)
            for warned in self.warned
        )

    def repeat(self) -> None:
        if self.draws:
            libsvm.draw_seeds(GLOBAL_GENERATOR, self.draws)
        for _ in range(self.generators):
            _bit_generator.randbits(128)
        if self.state:
            set_generator_state(self.state)
        for each in self.warned:
            warnings.warn_explicit(
                each.text, _category(each), each.filename, each.line, each.module
            )


def _category(warned: Warned) -> Any:
    module, name = warned.category
    return getattr(sys.modules.get(module), name, None)


def _action(warned: Warned) -> str:
    if (category := _category(warned)) is None:
        return "unknown"
    for action, text, kind, module, line in warnings.filters:
        in_module = module is None or (
            module == warned.module if isinstance(module, str) else module.match(warned.module)
        )
        has_text = text is None or text.match(warned.text)
        if issubclass(category, kind) and in_module and has_text and line in (0, warned.line):
            return action
    return "default"


def generator_state(generator: Any = GLOBAL_GENERATOR) -> bytes:
    state = generator.get_state(legacy=False)
    words, position = state["state"]["key"], state["state"]["pos"]
    return bytes(words.tobytes() + _TAIL.pack(position, state["has_gauss"], state["gauss"]))


def set_generator_state(state: bytes, generator: Any = GLOBAL_GENERATOR) -> None:
    position, has_gauss, gauss = _TAIL.unpack(state[4 * _STATE_WORDS :])
    if not 0 <= position <= _STATE_WORDS:
        raise ValueError("no state of a generator")
    words = np.frombuffer(state, np.uint32, _STATE_WORDS).tolist()
    generator.set_state(("MT19937", words, position, has_gauss, gauss))


def has_drawn(before: bytes, unused: int) -> bool:
    """Whether more has been drawn since the state `before` than so many unused seeds."""
    if unused:
        set_generator_state(before, _scratch)
        libsvm.draw_seeds(_scratch, unused)
        before = generator_state(_scratch)
    return generator_state() != before


@contextlib.contextmanager
def sparing_entropy() -> Iterator[None]:
    """Let generators be unpickled without moving the run's entropy on."""
    real, _bit_generator.randbits = _bit_generator.randbits, lambda bits: 0
    try:
        yield
    finally:
        _bit_generator.randbits = real


class Observer:
    """Watches one real call in a trusted process, and then lets its warnings through."""

    def __init__(self) -> None:
        self.effects = Effects()
        self.is_repeatable = warnings.warn is _WARN
        self.used_entropy = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        real = _bit_generator.randbits

        def randbits(bits: int) -> Any:
            self.effects.generators += 1
            if not sys._getframe(1).f_globals["__name__"].startswith(_SEEDERS):
                self.is_repeatable, self.used_entropy = False, True
            return real(bits)

        _bit_generator.randbits = randbits
        try:
            with self._catching_warnings():
                yield
        finally:
            _bit_generator.randbits = real

    @contextlib.contextmanager
    def _catching_warnings(self) -> Iterator[None]:
        raised = (kind.__module__ for action, _, kind, *_ in warnings.filters if action == "error")
        if any(module.startswith(("builtins", *_LIBRARIES)) for module in raised):
            self.is_repeatable = False  # To catch them would change what the call does.
            yield
            return
        caught: list[warnings.WarningMessage] = []
        try:
            with warnings.catch_warnings(record=True, action="default") as caught:
                yield
        finally:
            for each in caught:
                self._pass_on(each)

    def _pass_on(self, caught: warnings.WarningMessage) -> None:
        category, text, filename = caught.category, str(caught.message), caught.filename
        folder = next((each for each in _FOLDERS if filename.startswith(each)), None)
        if folder is None:  # It names the caller, who is another at each call.
            self.is_repeatable = False
            warnings.warn_explicit(caught.message, category, filename, caught.lineno)
            return
        path = os.path.relpath(filename, os.path.dirname(folder[:-1]))
        module = path.removesuffix(".py").replace(os.sep, ".").removesuffix(".__init__")
        kind = category.__module__, category.__name__
        self.effects.warned.append(Warned(text, kind, filename, caught.lineno, module))
        self.is_repeatable &= getattr(caught.message, "args", None) == (text,)
        self.is_repeatable &= options.is_worded_as_usual(text) and not text.startswith(_GIVEN_ONCE)
        warnings.warn_explicit(caught.message, category, filename, caught.lineno, module)
