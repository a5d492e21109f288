"""Making a call again from a student's description of it.

The description is not trusted. Objects are made of plain data and of what `allowed_calls.py` lists,
and an estimator only by its constructor, so that it has no fitted state. They are then described
again, which applies the rules and gives the key of what is really done.
"""

import contextlib
from typing import Any

import msgspec
import numpy as np
import sklearn
from msgspec import Struct
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer

from grader.runtime.libraries.sklearn import effects, tables
from grader.runtime.libraries.sklearn.allowed_calls import EVALUATIONS, FITS, USES, named
from grader.runtime.libraries.sklearn.calls import Call
from grader.runtime.libraries.sklearn.descriptions import OUTPUT, Description
from grader.runtime.libraries.sklearn.tables import PLAIN, Undescribable

_COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class DescribedFit(Struct, array_like=True):
    setting: bytes
    data: bytes
    generator: bytes = b""
    """The state of NumPy's global generator, if the fit depends on it."""
    uses: list[bytes] = []
    """The `data` of each prediction and score that the fitted model then made."""


class DescribedGroup(Struct, array_like=True):
    fits: list[DescribedFit] = []
    tables: dict[bytes, bytes] = {}


class _Builder:
    """Builds one call: first its model, if it is a fit, and then its arguments."""

    def __init__(self, group: DescribedGroup) -> None:
        self._tables = group.tables
        self._inputs: list[Any] = []

    def model(self, setting: bytes) -> Any:
        return self._build(msgspec.msgpack.decode(setting))

    def arguments(self, data: bytes) -> tuple[str, str, tuple[Any, ...], dict[str, Any]]:
        """Give the name of what is called, the configured output, and the arguments."""
        name, output, args, kwargs = msgspec.msgpack.decode(
            data, type=tuple[str, str, list[Any], dict[str, Any]]
        )
        built = tuple(map(self._build, args))
        return name.partition(" ")[0], output, built, {k: self._build(v) for k, v in kwargs.items()}

    def _build(self, described: Any) -> Any:
        match described:
            case _ if type(described) in PLAIN:
                return np.nan if described != described else described
            case ["same", int(number)]:
                return self._inputs[number]
            case ["float64", float(number)]:
                return np.float64(number)
            case ["scalar", _, bytes(content)]:
                return tables.from_plain(content)[0]
            case ["dtype", str(name)]:
                return np.dtype(name)
            case ["name", str(name)]:
                return named(name)
            case ["range" | "slice" as tag, *parts]:
                return (range if tag == "range" else slice)(*map(self._build, parts))
            case ["tuple" | "frozenset" as tag, *items]:
                return _COLLECTIONS[tag](map(self._build, items))
        number = len(self._inputs)
        self._inputs.append(None)
        self._inputs[number] = self._build_input(described)
        return self._inputs[number]

    def _build_input(self, described: Any) -> Any:
        match described:
            case ["table", bytes(digest)]:
                return tables.from_plain(self._tables[digest])
            case ["list" | "set" as tag, *items]:
                return _COLLECTIONS[tag](map(self._build, items))
            case ["dict", *parts]:
                built = [*map(self._build, parts)]
                return dict(zip(built[::2], built[1::2], strict=True))
            case ["model", str(name), None | str() as output, *settings]:
                return self._estimator(named(name), output, settings)
            case ["scorer", *parts]:
                score, responses, sign, options = map(self._build, parts)
                scorer = make_scorer(score, response_method=responses, greater_is_better=sign > 0)
                scorer._kwargs = options
                return scorer
            case ["helper", str(name), dict(state)] if not issubclass(named(name), BaseEstimator):
                helper = object.__new__(named(name))
                vars(helper).update({key: self._build(value) for key, value in state.items()})
                return helper
        raise Undescribable

    def _estimator(self, cls: Any, output: str | None, settings: list[Any]) -> Any:
        if not issubclass(cls, BaseEstimator):
            raise Undescribable
        # The parameters come first. What follows them, the constructor sets by itself.
        values = [*map(self._build, settings)]
        model = cls(**dict(zip(cls._get_param_names(), values, strict=False)))
        if output:
            setattr(model, OUTPUT, {"transform": output})
        return model


def make(calls: bytes) -> None:
    """Make the described calls. One that is refused or fails is left out."""
    try:
        group = msgspec.msgpack.decode(calls, type=DescribedGroup)
    except msgspec.DecodeError:
        return
    for fit in group.fits:
        with contextlib.suppress(Exception):
            builder = _Builder(group)
            model = builder.model(fit.setting)
            if fit.generator:
                effects.set_generator_state(fit.generator)
            _make(model, FITS, *builder.arguments(fit.data))
            for use in fit.uses:
                _make(model, USES, *_Builder(group).arguments(use))


def _make(
    model: Any, allowed: frozenset[str], name: str, output: str, args: Any, kwargs: Any
) -> None:
    if name not in allowed:
        raise Undescribable
    is_function = name in EVALUATIONS
    owner = None if is_function else next(c for c in type(model).__mro__ if name in vars(c))
    function = getattr(owner or model_selection, name)
    call = Call(function, name, owner, model, args, kwargs)
    with sklearn.config_context(transform_output=output):
        Description(call, b"" if allowed is FITS else b"fitted")  # It raises if refused.
        call.perform()
