"""The reference's functions standing in for a student's, from a process of their own."""

import pickle
from dataclasses import replace

from grader.checks import lending
from grader.checks.conversation import Conversation
from grader.checks.verdict import CheckFault, Unsure
from grader.grading.reference import LiveReference
from grader.protocol.messages import STAND_INS, Callback
from grader.sandbox.given_code import GivenCode
from grader.sandbox.process import Stopped
from grader.sandbox.run import NotebookRun
from grader.sandbox.sandbox import Sandbox


class StandIns:
    """Serves one follow-through run. No other student's run sees what this one passes in."""

    def __init__(
        self,
        sandbox: Sandbox,
        reference: LiveReference,
        student: NotebookRun,
        given: GivenCode | None,
    ) -> None:
        job = replace(reference.job, watched=(), call_seconds=reference.job.seconds)
        self._run = NotebookRun(sandbox, job, reference.stored.recording.plan, {}, given)
        self._reference = Conversation(self._run.call, students=False)
        self._student = Conversation(student.call, students=False, visit=STAND_INS)
        self._pickles: dict[tuple[str, int], bytes | None] = {}

    def close(self) -> None:
        self._run.close()

    def fetch(self, name: str, step: int) -> bytes | None:
        """Pickle the reference's variable as it is after a step: data by value, code by number."""
        if (name, step) not in self._pickles:
            try:
                self._run.advance(step + 1)
                value = self._reference.variable(name, step)
                self._pickles[name, step] = lending.pickled(value, self._student)
            except (Unsure, CheckFault, Stopped, pickle.PicklingError):
                self._pickles[name, step] = None
        return self._pickles[name, step]

    def answer(self, callback: Callback) -> bytes:
        return self._student.answer(callback)

    @property
    def were_faithful(self) -> bool:
        """Tell whether the stand-ins did all that the real things would have done in the notebook.

        What they print, draw or fit stays in their own process, and an object or class is only
        there in part.
        """
        only_functions = all(
            type(each).__name__ in ("function", "generator") for each in self._student.lent
        )
        troubled = self._student.was_interrupted or self._reference.has_shown
        return only_functions and not troubled and None not in self._pickles.values()
