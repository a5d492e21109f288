"""Make the checks' calls on the objects of a live notebook."""

import base64
import contextlib
import io
from collections.abc import Callable, Sequence

from IPython.utils.capture import capture_output
from msgspec.structs import replace

from grader.protocol.messages import Call, Callback, Done, Failure
from grader.runtime.objects import classes_of
from grader.runtime.variables import Variables
from grader.runtime.visits import MovedOn, NotSent, Visits
from grader.student.watching import Watcher


class Caller:
    """Answers the checks' calls in this very process, on copies of the notebook's objects."""

    def __init__(self, variables: Variables, watcher: Watcher) -> None:
        self._call_backs: dict[int, Callable[[Callback], bytes]] = {}
        self._visits = Visits(
            variables, lambda callback: self._call_backs[callback.visit](callback)
        )
        self._watcher = watcher

    def call(
        self, call: Call, earlier: Sequence[Call], call_back: Callable[[Callback], bytes]
    ) -> Done:
        import matplotlib.pyplot as plt

        self._call_backs[call.visit] = call_back
        open_before, values = set(plt.get_fignums()), {}
        try:
            with capture_output() as shown:
                values[""], _, error = self._visits.call(call)
        except (MovedOn, NotSent) as stop:
            error = stop
        plots, fits = self._watcher.figures.changes(), self._watcher.fits.take()
        figures = (output.data.get("image/png") for output in shown.outputs)
        pictures = [each.strip() for each in figures if call.renders and isinstance(each, str)]
        for number in sorted(set(plt.get_fignums()) - open_before):
            if call.renders:
                with contextlib.suppress(Exception):  # It only illustrates the mark.
                    plt.figure(number).savefig(file := io.BytesIO(), format="png", dpi=80)
                    pictures.append(base64.b64encode(file.getvalue()).decode())
            plt.close(number)
        done = Done(None, values, plots=plots, fits=fits, pictures=tuple(pictures))
        if error is None:
            return done
        kind = type(error)
        failure = Failure(kind.__name__, str(error)[:500], 0, classes=classes_of(kind))
        return replace(done, failure=failure)
