"""Describing a call as plain data: all that its result depends on, or else `Undescribable`.

A number, text or None stands for itself. Anything else is encoded as a list that begins with a tag,
and a table is there by its digest. `rebuilding.py` reads the same format.
"""

import functools
import hashlib
import inspect
import operator
import platform
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec
import numpy as np
import scipy
import sklearn
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer

from grader.protocol.fits import Reason
from grader.runtime.libraries.sklearn import libsvm, patches, tables
from grader.runtime.libraries.sklearn.allowed_calls import PREDICTIONS, name_of
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.effects import GLOBAL_GENERATOR
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable, encode
from grader.runtime.libraries.sklearn.unread import attributes

PASSING = "_parent_callback_ctx"
"""What a search sets on an estimator while it fits it."""
OUTPUT = "_sklearn_output_config"

_VERSIONS = encode([sklearn.__version__, np.__version__, scipy.__version__, platform.machine()])
_ONLY = {"verbose": (0, None), "memory": (None,), "input": ("content",), "check_input": (True,)}
"""With any other value these print, use files, or let bad input through to native code."""
_CARRIED = frozenset({"_metadata_request", "_skl_callbacks"})
"""Attributes that are no parameters, and yet change a fit."""
_FREE_CONFIG = {"display", "print_changed_only", "transform_output"}
_USUAL_CONFIG = {k: v for k, v in sklearn.get_config().items() if k not in _FREE_CONFIG}
_fixed_config = operator.itemgetter(*_USUAL_CONFIG)
_USUAL_ERRORS = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
_USUAL = tuple(_USUAL_CONFIG.values()), _USUAL_ERRORS, np.random.MT19937
_SIMPLE = PLAIN | {np.float64}
_encode = msgspec.msgpack.Encoder(enc_hook=lambda number: ["float64", float(number)]).encode
_encode_as_floats = msgspec.msgpack.Encoder(enc_hook=float).encode
_SCORER = type(get_scorer("accuracy"))
_METRICS = ("sklearn.metrics", "sklearn.metrics._classification", "sklearn.metrics._regression")
_COLLECTIONS: dict[Any, str] = {list: "list", tuple: "tuple", set: "set", frozenset: "frozenset"}


class Kind:
    """What all estimators of one class have in common."""

    def __init__(self, model: Any) -> None:
        cls = self.cls = type(model)
        self.name, self.watch = name_of(cls), patches.watch_of(cls)
        self.scoring_watch = patches.watch_of(cls, _METRICS)
        if not self.watch.is_untouched():
            raise Undescribable(Reason.PATCHED)
        parameters = cls._get_param_names()
        with warnings.catch_warnings(action="ignore"):  # The class may be deprecated.
            unfitted = vars(cls(**{name: attributes(model)[name] for name in parameters}))
        self.settings = (*parameters, *sorted(unfitted.keys() - parameters))
        """The attributes that the constructor sets."""
        self.values_of = _getter(self.settings)
        self.unfitted = frozenset({*self.settings, PASSING, OUTPUT})
        self.reserved = _CARRIED | (set(dir(cls)) - self.unfitted)
        self.limited = [(name, _ONLY[name]) for name in self.settings if name in _ONLY]
        self.is_libsvm = libsvm.is_libsvm(cls)
        self._methods: dict[tuple[type, str], str] = {}

    def method(self, owner: type, name: str) -> str:
        """Name a method, unless it is one that the class overrides."""
        if (owner, name) not in self._methods:
            if next(base for base in self.cls.__mro__ if name in vars(base)) is not owner:
                raise Undescribable
            # In a class imported late, `set_output` acts on the result after we have seen it.
            code = getattr(vars(owner)[name], "__code__", None)
            is_late = code is not None and code.co_filename.endswith("_set_output.py")
            self._methods[owner, name] = f"{name} before set_output" if is_late else name
        return self._methods[owner, name]

    def is_replaced_by(self, changes: Collection[str], state: dict[str, Any]) -> bool:
        """Tell whether nothing is left of an earlier fit. A real one might keep or delete it."""
        return not changes or self.unfitted.issuperset(state.keys() - changes)


def _getter(names: tuple[str, ...]) -> Callable[[dict[str, Any]], Sequence[Any]]:
    if len(names) > 1:  # Only then does it give a sequence.
        return operator.itemgetter(*names)
    return lambda state: [state[name] for name in names]


_kinds: dict[type, Kind] = {}


def kind_of(model: Any) -> Kind:
    return _kinds.get(type(model)) or _kinds.setdefault(type(model), Kind(model))


def configured_output() -> Any:
    """Give the kind of table that transformers make. All other configuration must be as usual."""
    config = sklearn.get_config()
    if (_fixed_config(config), np.geterr(), type(GLOBAL_GENERATOR._bit_generator)) != _USUAL:
        raise Undescribable(Reason.CONFIGURED)
    if not warnings.filters:  # A search then warns of each fit.
        raise Undescribable(Reason.CONFIGURED)
    return config["transform_output"]


class Description:
    """A fit, or a use of the model that the fit with the digest `fitted` has made."""

    unseeded = False
    """Whether the call may draw from NumPy's global generator."""
    refits = False
    """Whether an estimator in it has been fitted before."""
    ignores_seed = False
    _continues = False
    _column_names: tuple[np.ndarray, ...] = ()

    def __init__(self, call: Call, fitted: bytes = b"") -> None:
        self.inputs: list[Any] = []
        """Each object of the call that has an identity, in the order of the description."""
        self.models: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.tables: dict[bytes, Any] = {}
        self._numbers: dict[int, int] = {}
        output = configured_output()
        kind = self.kind = kind_of(call.model)
        self.name = kind.method(call.owner, call.name) if call.owner else call.name
        self.model: list[Any] = [] if fitted else self._input(call.model)
        self.has_plain_settings = len(self.inputs) == len(self.models)
        """Whether its estimator holds nothing that can be changed in place, but such estimators."""
        if fitted:
            self.setting = fitted
        elif kind.is_libsvm and call.owner and libsvm.ignores_seed(attributes(call.model)):
            # libsvm sees neither the seed nor the type of a float.
            self.ignores_seed, self.unseeded = True, False
            self.model[3 + kind.settings.index("random_state")] = None
            self.setting = _encode_as_floats(self.model)
        else:
            self.setting = _encode(self.model)
        args, kwargs = _in_order(call) if call.kwargs else (call.args, None)
        if len(args) > 2 and "check_input" in _positional_names(call.function)[: len(args)]:
            raise Undescribable
        self.data = _encode(
            [
                self.name,
                output,
                [*map(self._describe, args)],
                {key: self._describe(value) for key, value in kwargs.items()} if kwargs else {},
            ]
        )
        self.inputs += self._column_names
        if self.refits and self._continues:
            raise Undescribable
        self.digest = hashlib.sha256(_VERSIONS + self.setting + self.data).digest()

    def _describe(self, value: Any) -> Any:
        kind = type(value)
        if kind in _SIMPLE:
            return value
        return (kind is not np.ndarray and self._constant(value)) or self._input(value)

    def _input(self, value: Any) -> Any:
        kind = type(value)
        count = len(self.inputs)
        if (number := self._numbers.setdefault(id(value), count)) < count:
            return ["same", number]
        self.inputs.append(value)
        if kind in _kinds:
            return self._estimator(value)
        if kind is np.ndarray:
            self.arrays.append(value)
            self.tables[digest := tables.array_digest(value)] = value
            return ["table", digest]
        if tables.is_table(value):
            self.tables[digest := tables.digest_of(value, self.arrays)] = value
            self._column_names += tables.column_names(value)
            return ["table", digest]
        if isinstance(value, BaseEstimator):
            return self._estimator(value)
        if kind is list or kind is set:
            return self._collection(value)
        if kind is dict:
            for key in value:
                _refuse_limited(key)
            return ["dict", *(self._describe(part) for item in value.items() for part in item)]
        return self._scorer(value) if kind is _SCORER else self._helper(value)

    def _constant(self, value: Any) -> list[Any] | None:
        kind = type(value)
        if kind in _kinds:
            return None
        if kind is tuple or kind is frozenset:
            return self._collection(value)
        if kind is range or kind is slice:
            return [kind.__name__, *map(self._describe, (value.start, value.stop, value.step))]
        if isinstance(value, np.generic) and kind is value.dtype.type:
            return [
                "scalar",
                value.item() if value.dtype.kind in "iuf" else None,
                tables.as_plain(np.array([value])),
            ]
        if isinstance(value, np.dtype) and value.kind in "biuf":
            return ["dtype", value.str]
        if isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
            self.unseeded |= not isinstance(value, type | np.ufunc)
            return ["name", name_of(value)]
        return None

    def _collection(self, items: Any) -> list[Any]:
        tag = _COLLECTIONS[type(items)]
        if PLAIN.issuperset(map(type, items)):
            return [tag, *items]
        return [tag, *map(self._describe, items)]

    def _estimator(self, model: Any) -> list[Any]:
        kind, state = kind_of(model), attributes(model)
        self.models.append(model)
        if not kind.unfitted.issuperset(state):
            self.refits = True
            # A second fit may go on with the generator of the first, as an imputer's does.
            if not kind.reserved.isdisjoint(state) or "random_state_" in state:
                raise Undescribable
        for name, allowed in kind.limited:
            if state[name] not in allowed:
                raise Undescribable
        if state.get("warm_start") or state.get("prefit") or _is_prefit(state.get("cv")):
            self._continues = True
        if state.get("random_state", 0) is None:
            self.unseeded = True
        values, output = kind.values_of(state), state.get(OUTPUT)
        if output is not None or not _SIMPLE.issuperset(map(type, values)):
            output = output and self._describe(output["transform"])
            values = [*map(self._describe, values)]
        return ["model", kind.name, output, *values]

    def _scorer(self, scorer: Any) -> list[Any]:
        responses = scorer._response_method
        if not PREDICTIONS.issuperset([responses] if type(responses) is str else responses):
            raise Undescribable
        if vars(scorer).keys() != vars(get_scorer("accuracy")).keys():
            raise Undescribable
        parts = scorer._score_func, responses, scorer._sign, scorer._kwargs
        return ["scorer", *map(self._describe, parts)]

    def _helper(self, helper: Any) -> list[Any]:
        name, state = name_of(type(helper)), vars(helper)
        if ":" not in name or any(callable(getattr(type(helper), key, None)) for key in state):
            raise Undescribable
        if state.get("random_state", 0) is None and state.get("shuffle", True):
            self.unseeded = True
        return ["helper", name, {key: self._describe(value) for key, value in state.items()}]


def _is_prefit(folds: object) -> bool:
    return type(folds) is str and folds == "prefit"


def _refuse_limited(key: object) -> None:
    """A search sets parameters by name, such as `step__verbose`, and passes arguments on so."""
    if isinstance(key, str) and key.rpartition("__")[2] in (*_ONLY, "prefit", "warm_start"):
        raise Undescribable


def _in_order(call: Call) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Give the arguments in one of the ways in which they can be written."""
    args, kwargs = call.args, dict(sorted(call.kwargs.items()))
    names = _positional_names(call.function)
    while len(args) < min(len(names), 2) and names[len(args)] in kwargs:
        args = (*args, kwargs.pop(names[len(args)]))
    if "sample_weight" in names[len(args) :] and kwargs.get("sample_weight", 0) is None:
        del kwargs["sample_weight"]
    for name, value in kwargs.items():
        if name not in _ONLY or value not in _ONLY[name]:
            _refuse_limited(value if name == "param_name" else name)
    return args, kwargs


@functools.cache
def _positional_names(function: Callable[..., Any]) -> list[str]:
    parameters = [*inspect.signature(function).parameters.values()][1:]
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
