"""The `--verbose` option that every command has."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Annotated, Any

import typer

from grader.cli.common import tell
from grader.log import log

Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", help="Also say what is passed over: files, cache entries, speed-ups."
    ),
]


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    """Add the option to the signature from which Typer makes a command."""

    @functools.wraps(command)
    def run(*, verbose: bool, **options: Any) -> None:
        if verbose:  # Our own lines alone: an HTTP library's could hold an address with a secret.
            log.setLevel(logging.INFO)
            log.handlers = [_ToStandardError()]
        command(**options)

    signature, keyword = inspect.signature(command), inspect.Parameter.KEYWORD_ONLY
    option = inspect.Parameter("verbose", keyword, default=False, annotation=Verbose)
    parameters = [*signature.parameters.values(), option]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"verbose": Verbose}
    return run


def is_verbose() -> bool:
    return log.isEnabledFor(logging.INFO)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"[{record.module}] {record.getMessage()}")
