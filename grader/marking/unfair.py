"""Finding the answers that a follow-through run did not try on right earlier results after all."""

from collections.abc import Iterator

from grader.notebook.names import assigned_names, needed_names
from grader.notebook.places import is_module
from grader.protocol.recording import Recording
from grader.runtime.undo import NOT_UNDONE


def unfairly_tried(first: Recording, again: Recording) -> set[int]:
    """Give the regions whose failure in the second run, `again`, may not be their own."""
    return {*_after_lasting_changes(again), *_after_broken_modules(first, again)}


def _after_lasting_changes(again: Recording) -> Iterator[int]:
    """Give the regions from the first use of a variable that could not be put back."""
    plan, left = again.plan, set[tuple[str, str]]()
    for at, (step, outputs) in enumerate(zip(plan.steps, again.outputs, strict=False)):
        if left and any((step.file, name) in left for name in needed_names(step.source)):
            spans = enumerate(plan.spans)
            yield from (r for r, span in spans if span.file == step.file and span.end > at)
        if left:
            left -= {(step.file, name) for name in assigned_names(step.source)}
        for output in outputs:
            if output and output.kind == "stderr":
                names = output.text.partition(NOT_UNDONE)[2].split()
                left |= {(step.file, name) for name in names}


def _after_broken_modules(first: Recording, again: Recording) -> Iterator[int]:
    """Give the regions of the files after a module that fails only with the values put into it.

    Its import passes over that error, and so leaves those files without what it would have made.
    """
    steps = zip(first.plan.steps, first.steps, strict=False)
    worked = {step for step, done in steps if not done.failure}
    for at, (step, done) in enumerate(zip(again.plan.steps, again.steps, strict=False)):
        if done.failure and is_module(step.file) and step in worked:
            spans = enumerate(again.plan.spans)
            yield from (r for r, span in spans if span.file != step.file and span.start > at)
