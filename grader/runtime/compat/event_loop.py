"""Running cells inside an asyncio event loop, as Jupyter does."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any


class EventLoop:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        # One for all cells, so that settings such as NumPy's print options last.
        self._context = contextvars.copy_context()

    @property
    def is_running(self) -> bool:
        return self._loop is not None and self._loop.is_running()

    @property
    def has_tasks(self) -> bool:
        return self._loop is not None and bool(asyncio.all_tasks(self._loop))

    def run(self, cell: Coroutine[Any, Any, Any]) -> Any:
        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        try:
            return self._loop.run_until_complete(
                self._loop.create_task(cell, context=self._context)
            )
        finally:
            # Checks call the notebook's functions outside the loop, under the same settings.
            for variable, value in self._context.items():
                variable.set(value)

    def close(self) -> None:
        """Close the loop, whose descriptors forks must not share. The next cell gets another."""
        if self._loop is not None:
            self._loop.close()
            asyncio.set_event_loop(None)
        self._loop = None
