"""A class's way into a results folder."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from grader.deadline import Deadline
from grader.grading.kit import Kit
from grader.grading.submissions import Grade, report_on
from grader.report import Report
from grader.reports.folder import Writer
from grader.submission import Submission

_T = TypeVar("_T")
_R = TypeVar("_R")


def grade_class(
    submissions: Sequence[Submission],
    kit: Kit,
    grade: Grade,
    deadline: Deadline | None,
    writer: Writer,
    jobs: int,
) -> Iterator[Report]:
    """Each report is stored as soon as it is ready, and then yielded."""

    def report(submission: Submission) -> Report:
        return report_on(submission, kit, grade, deadline, writer.stored(submission.student.id))

    # Stored from this thread alone: once it is interrupted, no cut-off run can become a row.
    return map(writer.add, in_parallel(report, submissions, jobs))


def in_parallel(function: Callable[[_T], _R], items: Iterable[_T], jobs: int) -> Iterator[_R]:
    """Results as they come. Few items are taken ahead, so memory does not grow with the class."""
    waiting, running = iter(items), set[Future[_R]]()
    pool = ThreadPoolExecutor(jobs)
    try:
        while running := running | {
            pool.submit(function, item) for item in islice(waiting, 2 * jobs - len(running))
        }:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@functools.cache
def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
