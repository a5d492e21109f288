"""Each marker's secret link. Links are kept in the results folder, and so outlast a restart."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.model.staff_names import checked_name, login_name
from grader.results.items import short_digest
from grader.store import json_files


class _Stored(Struct):
    tokens: dict[str, str] = {}
    port: int = 0


class Links:
    def __init__(self, folder: Path, markers: Sequence[str] = (), renew: bool = False) -> None:
        """Give a token to the user and to each of `markers`. Nobody else's is valid."""
        own = login_name()
        self._file = folder / f".links-{short_digest(own)}.json"
        self._stored = _Stored()
        with suppress(*json_files.DAMAGE):
            self._stored = msgspec.json.decode(json_files.content_of(self._file), type=_Stored)
        if renew:
            self._stored.tokens.clear()
        names = {own.casefold(): own}
        for name in map(checked_name, markers):
            names.setdefault(name.casefold(), name)
        self.tokens = {
            name: self._stored.tokens.setdefault(key, secrets.token_urlsafe(24))
            for key, name in names.items()
        }
        """By marker, the user's own first."""

    @property
    def last_port(self) -> int:
        return self._stored.port

    def keep(self, port: int) -> None:
        self._stored.port = port
        try:
            self._file.touch(mode=0o600)  # Written in place, so that it is never open to others.
            self._file.write_bytes(json_files.encoded(self._stored))
        except OSError as error:
            raise json_files.cannot_write(self._file, error) from error
