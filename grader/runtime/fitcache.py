"""Fits and predictions answered from a file, exactly as the real calls would answer them.

Anything in doubt runs for real: other argument types, subclasses, patched classes, and calls that
warned or failed when the cache was filled.
"""

import functools
import hashlib
import platform
import sys
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import scipy
import sklearn
from sklearn import svm
from sklearn.utils import check_random_state

from grader.fitpack import FitPack

SWEEP = 8
"""Only calls that one step made on the same data with this many settings are stored.

A lone fit, such as the refit with the best parameters, would give its parameters away to anyone
who timed or probed the cache.
"""
_MAX_COLLECTED = 200_000_000


@dataclass(frozen=True)
class Cacheable:
    """A deterministic estimator."""

    cls: type
    methods: tuple[str, ...]
    applies: Callable[[Any], bool]
    """Whether these parameters give the same fit every time, with no output."""
    after_hit: Callable[[Any], None]
    """Does what a real fit does besides setting attributes."""


def _libsvm_applies(model: Any) -> bool:
    return not model.verbose and model.probability in (False, "deprecated")


def _libsvm_after_hit(model: Any) -> None:
    if not isinstance(model.gamma, str) and model.kernel != "precomputed":
        model._gamma = model.gamma  # The key does not tell a float from NumPy's.
    if model.random_state is None:
        check_random_state(None).randint(2**31 - 1)


CACHEABLE = (
    Cacheable(svm.SVC, ("predict", "decision_function"), _libsvm_applies, _libsvm_after_hit),
    Cacheable(svm.NuSVC, ("predict", "decision_function"), _libsvm_applies, _libsvm_after_hit),
    Cacheable(svm.SVR, ("predict",), _libsvm_applies, _libsvm_after_hit),
)

_VERSIONS = f"{sklearn.__version__} {np.__version__} {scipy.__version__} {platform.machine()}"
_PLAIN = frozenset({type(None), bool, int, float, str})
_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode


class _Uncacheable(Exception):
    pass


class FitCache:
    def __init__(self) -> None:
        self.step = 0
        self.saved_seconds = 0.0
        self._pack: FitPack | None = None
        self._collecting = self._inside = False
        self._fresh: dict[bytes, bytes] = {}
        self._collected = 0
        self._sweeps: defaultdict[tuple[int, bytes], set[bytes]] = defaultdict(set)
        self._kinds = {kind.cls: kind for kind in CACHEABLE}
        self._parameters = {cls: tuple(vars(cls())) for cls in self._kinds}
        self._originals: dict[type, list[tuple[Any, dict[str, Any]]]] = {}

    def install(self) -> None:
        owners = {
            (next(owner for owner in kind.cls.__mro__ if name in vars(owner)), name)
            for kind in CACHEABLE
            for name in ("fit", *kind.methods)
        }
        for owner, name in owners:
            setattr(owner, name, self._wrap(vars(owner)[name], name))

    def start(self, pack: FitPack | None, collect: bool) -> None:
        """From here on, any change to the estimators' classes or modules turns the cache off."""
        self._pack, self._collecting = pack, collect
        for cls in self._kinds:
            spaces: list[Any] = [*cls.__mro__[:-1], svm._base, svm._libsvm]
            spaces += [sys.modules[cls.__module__]]
            self._originals[cls] = [(vars(space), dict(vars(space))) for space in spaces]

    def harvest(self) -> dict[bytes, bytes]:
        swept = {key for keys in self._sweeps.values() if len(keys) >= SWEEP for key in keys}
        return {key: entry for key, entry in self._fresh.items() if key in swept}

    def _wrap(self, real: Callable[..., Any], name: str) -> Callable[..., Any]:
        @functools.wraps(real)
        def cached(model: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self._inside or not (self._pack or self._collecting):
                return real(model, *args, **kwargs)
            try:
                data, key = self._key(model, name, args, kwargs)
            except (_Uncacheable, OverflowError, UnicodeError):
                key = None
            if key is None:
                return real(model, *args, **kwargs)
            if self._collecting:
                self._sweeps[self.step, data].add(key)
            if entry := (self._pack and self._pack.get(key)) or self._fresh.get(key):
                return self._replay(model, name, entry)
            self._inside = True  # A predict calls its base class's, which is wrapped too.
            try:
                call = functools.partial(real, model, *args, **kwargs)
                return self._collect(model, name, key, call) if self._collecting else call()
            finally:
                self._inside = False

        return cached

    def _key(
        self, model: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[bytes, bytes]:
        kind = self._kinds.get(type(model))
        if kind is None or not self._is_untouched(kind.cls):
            raise _Uncacheable
        state = vars(model)
        if name == "fit":
            names = self._parameters[kind.cls]
            others = len(state) > len(names) and state.keys() - names
            if others and not all(_is_fitted_attribute(key, state[key]) for key in others):
                raise _Uncacheable
            state = {key: state.get(key, ...) for key in names}
        settings = [_flat(value) for value in state.values()]
        if not kind.applies(model) or sklearn._config._get_threadlocal_config().get(
            "array_api_dispatch"
        ):
            raise _Uncacheable
        given = [(key, _flat(value)) for key, value in kwargs.items()]
        data = hashlib.sha256(_encode([name, [_flat(value) for value in args], given])).digest()
        whole = _encode([_VERSIONS, kind.cls.__name__, data, list(state), settings])
        return data, hashlib.sha256(whole).digest()[:20]

    def _is_untouched(self, cls: type) -> bool:
        for live, original in self._originals[cls]:
            if live != original:
                # Pickling and warning leave notes of their own on classes and modules.
                for note in ("__slotnames__", "__warningregistry__", "__annotations__"):
                    if note in live:
                        original[note] = live[note]
                if live != original:
                    return False
        return True

    def _replay(self, model: Any, name: str, entry: bytes) -> Any:
        seconds, stored = _decode(entry)
        self.saved_seconds += seconds
        if name != "fit":
            return _restore(stored)
        state = vars(model)
        for key, same_as, value in stored:
            state[key] = state[same_as] if same_as else _restore(value)
        self._kinds[type(model)].after_hit(model)
        return model

    def _collect(self, model: Any, name: str, key: bytes, call: Callable[[], Any]) -> Any:
        before, generator, started = dict(vars(model)), np.random.get_state(), time.thread_time()
        strict = sklearn.config_context(skip_parameter_validation=False, assume_finite=False)
        try:
            with strict, np.errstate(all="warn"), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                result = call()
            seconds = time.thread_time() - started
            if caught:
                raise _Uncacheable
            stored = self._fitted_state(model) if name == "fit" else _store(result)
        except Exception:
            stored = None
        if stored is None:
            # Once more as the notebook asked for it, so that it gets its own warnings and errors.
            vars(model).clear()
            vars(model).update(before)
            np.random.set_state(generator)
            return call()
        if self._collected < _MAX_COLLECTED:
            self._fresh[key] = _encode([seconds, stored])
            self._collected += len(self._fresh[key])
        return result

    def _fitted_state(self, model: Any) -> list[tuple[str, str, Any]]:
        stored, first_name = [], dict[int, str]()
        for key, value in vars(model).items():
            if key not in self._parameters[type(model)]:
                shared = first_name.setdefault(id(value), key) if type(value) is np.ndarray else key
                stored.append((key, "", _store(value)) if shared == key else (key, shared, None))
        return stored


def _is_fitted_attribute(name: str, value: object) -> bool:
    """Whether this is only what an earlier fit on arrays left, which the next one overwrites."""
    plain = type(value) in _PLAIN or type(value) in (np.ndarray, np.float64, tuple)
    fitted = name.endswith("_") or (
        name.startswith("_") and name[1:2].islower() and name != "_impl"
    )
    return plain and fitted and name != "feature_names_in_"


def _flat(value: Any) -> Any:
    """The value for a key: equal only where scikit-learn cannot tell the difference."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is np.ndarray and value.dtype.kind in "biufU":
        return value.dtype.str, value.shape, value.flags.num & 0x403, value.tobytes()
    if kind is np.float64:
        return float(value)
    if kind is tuple:
        return ["tuple", *map(_flat, value)]
    if kind is dict:
        return ["dict", *map(_flat, value.items())]
    if kind in (np.int64, np.int32, np.float32):
        return kind.__name__, value.item()
    raise _Uncacheable


def _store(value: Any) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is np.ndarray and value.dtype.kind in "biufU" and value.flags.c_contiguous:
        return value.dtype.str, value.shape, value.tobytes()
    if kind is np.float64:
        return "float64", None, float(value)
    if kind is tuple and all(type(item) is int for item in value):
        return "tuple", None, value
    raise _Uncacheable


def _restore(stored: Any) -> Any:
    """A new object each time: scikit-learn and notebooks change fitted arrays in place."""
    if type(stored) is not list:
        return stored
    dtype, shape, content = stored
    if shape is not None:
        return np.ndarray(shape, dtype, content).copy()
    return tuple(content) if dtype == "tuple" else np.float64(content)
