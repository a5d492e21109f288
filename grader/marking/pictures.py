"""Choose the figures that stand beside a lost point."""

import base64
import re
from collections.abc import Iterator

from grader.checks.view import PLOTS
from grader.marking.outcome import MarkedNotebook
from grader.model.output import Output
from grader.model.rubric import Check
from grader.notebook.global_names import defined_names
from grader.notebook.statements import words
from grader.protocol.recording import Recording

MAX_PICTURES = 3
MAX_PICTURE_CHARACTERS = 3_000_000
_PNG = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]*={0,2}")


def pictures_of(check: Check, marked: MarkedNotebook) -> tuple[str, ...]:
    """Give the figures that a check judged. For a hidden check, give the notebook's own instead.

    What a hidden check had drawn shows its inputs.
    """
    outcome = marked.outcomes[check]
    drawn = () if check.hidden else outcome.verdict.pictures
    found = [f"data:image/png;base64,{each}" for each in drawn if _PNG.fullmatch(each)]
    # An answer that was tried again was not judged on the figure that the notebook shows.
    if outcome.verdict.note_code != "retried":
        found += _own_figures(check, marked)
    small = (each for each in dict.fromkeys(found) if len(each) <= MAX_PICTURE_CHARACTERS)
    return tuple(small)[:MAX_PICTURES]


def _own_figures(check: Check, marked: MarkedNotebook) -> list[str]:
    """Give what the answer drew in the notebook, by itself or where its functions are called."""
    outcome, recording, plan = marked.outcomes[check], marked.recording, marked.recording.plan
    steps = sorted({step for region in check.regions for step in plan.spans[region].steps})
    if PLOTS not in outcome.read and not check.hidden:
        return []
    if outcome.at > max(steps, default=-1) and not plan.steps[outcome.at].given:
        steps = [outcome.at]  # The answer was found in a later cell.
    if check.hidden:
        defined = {name for step in steps for name in defined_names(plan.steps[step].source)}
        steps += [at for at, step in enumerate(plan.steps) if defined & words(step.source)]
    # Without markers, two answers may lie in one stretch. Its figures could be either's.
    others = {
        step
        for other, found in marked.outcomes.items()
        if PLOTS in found.read and other.question != check.question and not other.whole
        for region in set(other.regions) - set(check.regions)
        for step in plan.spans[region].steps
    }
    return [each for step in steps if step not in others for each in _figures_of(step, recording)]


def _figures_of(step: int, recording: Recording) -> list[str]:
    """Give the figures that a step drew on. They may be shown only when its cell ends."""
    for at in range(step, len(recording.steps)) if recording.steps[step].plots else ():
        figures = [each for output in recording.outputs[at] if output for each in _figure(output)]
        if figures or recording.plan.steps[at].ends_cell:
            return figures
    return []


def _figure(output: Output) -> Iterator[str]:
    for media in ("image/png", "image/jpeg", "image/svg+xml"):
        if data := output.rich.get(media):
            encoded = base64.b64encode(data.encode()).decode() if "svg" in media else data
            yield f"data:{media};base64,{encoded}"
            return
