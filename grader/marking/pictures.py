"""Choose the figures that stand beside a lost point."""

import base64
import re
from collections.abc import Iterator

from grader.checks.view import PLOTS
from grader.marking.outcome import CheckOutcome
from grader.model.report import Output
from grader.model.rubric import Check
from grader.protocol.recording import Recording

MAX_PICTURES = 3
MAX_PICTURE_CHARACTERS = 3_000_000
_PNG = re.compile(r"iVBORw0KGgo[A-Za-z0-9+/]*={0,2}")


def pictures_of(check: Check, outcome: CheckOutcome, recording: Recording) -> tuple[str, ...]:
    """Give the figures that a check judged: those that it had drawn, and the answer's own."""
    drawn = () if check.hidden else outcome.verdict.pictures
    found = [f"data:image/png;base64,{each}" for each in drawn if _PNG.fullmatch(each)]
    # After follow-through, the figure that was judged is not the one that the notebook shows.
    if PLOTS in outcome.read and outcome.verdict.note_code != "retried":
        steps = {step for region in check.regions for step in recording.plan.spans[region].steps}
        if outcome.at > max(steps, default=-1) and not recording.plan.steps[outcome.at].given:
            steps = {outcome.at}
        found += (each for step in sorted(steps) for each in _figures_of(step, recording))
    small = (each for each in dict.fromkeys(found) if len(each) <= MAX_PICTURE_CHARACTERS)
    return tuple(small)[:MAX_PICTURES]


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
