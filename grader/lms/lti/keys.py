"""The site's own signing keys, and their rotation."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from msgspec import Struct
from pylti1p3.dynamic_registration import generate_key_pair
from pylti1p3.registration import Registration

RETIRED_FOR = timedelta(hours=1)
"""How long a key stays published after its last use. Nothing that it signed lasts as long."""


class Key(Struct, frozen=True):
    private: str
    public: str


class Keys(Struct, frozen=True):
    current: Key
    coming: Key
    """Published before it is used, so that an LMS that caches our keys has it by then."""
    since: datetime
    retired: str = ""
    """The public half of the key before."""

    @classmethod
    def first(cls) -> "Keys":
        return cls(new_key(), new_key(), datetime.now(UTC))

    def rotated(self) -> "Keys":
        return Keys(self.coming, new_key(), datetime.now(UTC), self.current.public)

    def published(self) -> dict[str, Any]:
        """Give the public keys as a JSON Web Key Set."""
        public = [self.current.public, self.coming.public]
        if self.retired and datetime.now(UTC) < self.since + RETIRED_FOR:
            public.append(self.retired)
        return {"keys": [Registration.get_jwk(each) for each in public]}


def new_key() -> Key:
    return Key(*generate_key_pair(2048))


@lru_cache(maxsize=2)
def loaded(key: Key) -> Any:
    """Parse a private key once: that takes far longer than signing with it."""
    return load_pem_private_key(key.private.encode(), None)
