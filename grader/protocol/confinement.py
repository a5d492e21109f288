"""How a notebook's process is to confine itself."""

from msgspec import Struct


class Confinement(Struct, frozen=True):
    landlock: int
    """The Landlock version to use, or 0 for none."""
    user: int | None
    """The unprivileged user to become, where root has no Landlock."""
    own_root: bool
    """That user sees only `readable`, through mounts. If not, file permissions are all there is."""
    readable: tuple[str, ...]
