from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from grader.model.site import Budget
from grader.service.arrangements import feedback_left

START = datetime(2031, 1, 1, tzinfo=UTC)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(1, 9), st.lists(st.integers(0, 12), max_size=15))
def test_a_budget_is_a_bucket_that_fills_minute_by_minute(size, refill, pauses):
    budget, asked, now, level = Budget(size, refill), [], START, size * refill
    for pause in pauses:
        now, level = now + timedelta(minutes=pause), min(level + pause, size * refill)
        left = feedback_left(budget, asked, now)
        assert left.hand_ins == level // refill
        next_at = now + timedelta(minutes=refill - level % refill)
        assert left.next_at == (None if level == size * refill else next_at)
        if left.hand_ins:
            asked.append(now)
            level -= refill


def test_feedback_from_before_the_budget_leaves_no_debt():
    left = feedback_left(Budget(2, 60), [START] * 50, START + timedelta(hours=1))
    assert left.hand_ins == 1
