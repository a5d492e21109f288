"""Set up a notebook's process: its folder, its confinement, and the imitation of a laptop."""

import os
import sys
import tempfile
from collections.abc import Callable

from grader.protocol.library_data import library_variables
from grader.protocol.messages import Resume, Setup
from grader.runtime import libraries
from grader.runtime.checkpoint import MovingFolder
from grader.runtime.compat import colab, seeding, workers
from grader.runtime.compat.paths import redirect_paths
from grader.runtime.limitations import LIMITATIONS
from grader.runtime.modules import import_from


class Surroundings:
    def __init__(self, setup: Setup, signal_for_me: Callable[[int, int], None]) -> None:
        """Enter the folder, and confine this process to it."""
        self._data_names, forking = setup.data_names, setup.forking
        self.folder = forking.name if forking else setup.folder
        """As the notebook knows it."""
        self._moving = MovingFolder(forking.name, setup.folder) if forking else None
        os.chdir(setup.folder)
        for name in ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"):
            os.environ[name] = tempfile.tempdir = self.folder
        os.environ.update(library_variables(setup.folder, self.folder))
        _start_temporary_names()
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        if sys.platform == "linux":
            from grader.runtime import confine

            confine.limit_resources(setup)
            if forking:
                confine.adopt_orphans()
            if setup.confinement:
                writable = forking.within if forking else setup.folder
                confine.confine(setup.confinement, writable, forks=bool(forking))
                workers.adapt_multiprocessing(signal_for_me)

    def imitate_a_laptop(self) -> None:
        sys.argv = ["ipykernel_launcher.py"]
        LIMITATIONS.install(self.folder)
        colab.Keyboard().install()
        colab.imitate_colab(self.folder, self._data_names)
        colab.imitate_otter()
        colab.fetch_nothing()
        redirect_paths(self.folder, self._data_names, self._moving.by_name if self._moving else str)
        seeding.seed_everything()
        libraries.for_loaded("seed")
        import_from(self.folder, self._data_names)

    def move(self, request: Resume) -> None:
        """In the fork of a checkpoint: go on in another folder, and be confined to that."""
        from grader.runtime import confine

        assert self._moving
        self._moving.move_to(request.folder)
        _start_temporary_names()
        if request.confinement:
            confine.confine(request.confinement, request.folder)
        else:
            confine.adopt_orphans()


def _start_temporary_names() -> None:
    """`tempfile` draws a seed once in each process. That must not be one of the notebook's."""
    tempfile.mktemp()
