"""The address of a course's site. It is remembered, since every personal link begins with it."""

from collections.abc import Callable
from dataclasses import replace

from grader.model.site import Person
from grader.store.site.database import SiteStore
from grader.web.listening import Listening, free_port

_ADDRESS, _PORT = "address", "port"


def settle_address(
    store: SiteStore, listening: Listening, tell: Callable[[str], None]
) -> tuple[Listening, str]:
    """Give where to listen, and the address. Without a port, it is the one of the last time."""
    listening.address(listening.port)  # It raises for options that do not go together.
    listening = replace(listening, port=listening.port or int(store.value(_PORT) or free_port()))
    address, before = listening.address(listening.port), store.value(_ADDRESS)
    if before and before != address:
        tell(
            f"The site was at {before}. Links that begin so must now begin with {address}: "
            "`grader invite` writes them again."
        )
    store.set_value(_PORT, str(listening.port))
    store.set_value(_ADDRESS, address)
    return listening, address


def known_address(store: SiteStore) -> str:
    """Give the site's address. One that has never run gets the address that it will start with."""
    return store.value(_ADDRESS) or settle_address(store, Listening(), lambda text: None)[1]


def link_of(person: Person, address: str) -> str:
    return f"{address}/link/{person.link}"
