import threading
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.model.site import HandIn
from grader.service.queue import MARK_DELAY_SECONDS, Job, Kind, Queue


class Clock:
    now = 0.0

    def __call__(self):
        self.now += 0.001
        return self.now


def job(team, key, kind=Kind.FEEDBACK):
    at = datetime(2031, 1, 1, tzinfo=UTC)
    names = {"receipt": "", "assignment": "lab", "file_name": "", "digest": ""}
    return Job(kind, HandIn(key=key, sender=0, team=team, at=at, **names))


def both(team, key):
    return job(team, key), job(team, key, Kind.MARK)


def work_off(queue, count):
    done = []
    for _ in range(count):
        done.append(queue.take())
        queue.finish(done[-1])
    return [(each.hand_in.key, each.kind) for each in done]


def would_wait(queue):
    """Tell whether nothing can be taken. The queue is closed afterwards."""
    taken = []
    taker = threading.Thread(target=lambda: taken.append(queue.take()))
    taker.start()
    taker.join(0.05)
    queue.close()
    taker.join()
    return taken == [None]


def test_feedback_goes_first_then_marks_then_older_attempts_then_bulk_work():
    queue = Queue(1, Clock())
    queue.add(job("cy", 1, Kind.REGRADE), *both("ada", 2), *both("bo", 3), *both("ada", 4))
    feedback, mark = Kind.FEEDBACK, Kind.MARK
    assert work_off(queue, 7) == [
        *[(4, feedback), (3, feedback), (4, mark), (3, mark)],
        *[(2, feedback), (2, mark), (1, Kind.REGRADE)],
    ]


def test_a_student_has_one_job_at_a_time():
    queue = Queue(4, Clock())
    queue.add(job("ada", 1), job("ada", 2))
    assert queue.take().hand_in.key == 2
    assert would_wait(queue)


def test_a_student_who_waits_need_not_wait_for_bulk_work_to_end():
    queue = Queue(1, Clock())
    queue.add(job("ada", 1, Kind.REGRADE), job("bo", 2, Kind.REGRADE))
    queue.take()
    queue.add(job("cy", 3))
    queue.finish(waited := queue.take())
    assert waited.hand_in.key == 3
    assert would_wait(queue)


def test_a_mark_gets_its_turn_though_feedback_never_ends():
    clock, done = Clock(), []
    queue = Queue(1, clock)
    queue.add(job("ada", 0, Kind.MARK))
    for key in range(1, 13):
        queue.add(job("eager", key))
        clock.now += MARK_DELAY_SECONDS / 10
        done += work_off(queue, 1)
    assert (0, Kind.MARK) in done[9:]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(Kind)), max_size=25))
def test_every_job_is_done_once_and_a_place_is_never_overrun(arrivals):
    queue, jobs = (
        Queue(1, Clock()),
        [job(team, key, kind) for key, (team, kind) in enumerate(arrivals)],
    )
    queue.add(*jobs, *jobs)
    places = {each.hand_in.team: queue.place_of(each.hand_in) for each in jobs}
    done = work_off(queue, len(jobs))
    assert sorted(done) == [(key, kind) for key, (_, kind) in enumerate(arrivals)]
    first_turns = list(dict.fromkeys(arrivals[key][0] for key, _ in done))
    assert first_turns == sorted(places, key=places.get)
