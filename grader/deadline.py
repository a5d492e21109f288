"""The `[deadline]` table of assignment.toml."""

from datetime import datetime

from msgspec import Struct


class Deadline(Struct, frozen=True, forbid_unknown_fields=True):
    due: datetime
