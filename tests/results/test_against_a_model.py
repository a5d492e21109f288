"""A seeded mix of all that happens to a class, against a model of what each mark should be."""

import os
import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from reviewer import Reviewer
from synthetic_reports import grades, report

from grader.model.attempt import Attempt
from grader.model.deadline import Deadline
from grader.model.people import Listed
from grader.model.report import CheckResult, Question, ReviewReason
from grader.model.submission import Student
from grader.results.folder import Results
from grader.web.marking.queues import alias

DUE = datetime(2031, 2, 3, 12, tzinfo=UTC)
POINTS = {"mean": 6, "span": 4, "why": 2}
SLIPS = ("sum", "top")
STEPS = 45


@dataclass
class Given:
    """A decision. Without a score, it clears the one before."""

    score: float | None
    work: int
    by: str


@dataclass
class Pupil:
    number: int
    slip: str | None
    days_late: int = 0
    name: int = 0
    work: int = 0
    left_out: set = field(default_factory=set)
    done: dict = field(default_factory=lambda: {key: [] for key in POINTS})
    undone: dict = field(default_factory=lambda: {key: [] for key in POINTS})

    @property
    def id(self):
        return f"name{self.name}_{self.number}"

    def in_force(self, key):
        last = self.done[key][-1] if self.done[key] else None
        return last if last and last.score is not None else None


class Class:
    """Each `do_` method does one thing to the folder, and the same to the model."""

    def __init__(self, folder, draw):
        self.folder, self.draw = folder, draw
        self.pupils = [Pupil(at, draw.choice([*SLIPS, None]), draw.randrange(3)) for at in (1, 2)]
        # Nobody marks these, so that each mistake can always be edited.
        self.others = [Pupil(at, slip) for at, slip in enumerate(SLIPS, 8)]
        self.ids = dict(zip(POINTS, ("q1", "q2", "q3"), strict=True))
        self.wording, self.costs = 0, dict.fromkeys(SLIPS, 3.0)
        self.edits, self.extensions = {}, {}
        self.of_groups = {slip: [] for slip in SLIPS}
        self.grade(self.everyone)
        self.do_restart()

    @property
    def everyone(self):
        return self.draw.sample([*self.pupils, *self.others], 4)

    def run_of(self, pupil):
        def question(key):
            name, points, found = self.ids[key], POINTS[key], {"outcome": "passed"}
            score = 0 if key == "why" else points
            if key == "why":
                found = {"outcome": "pending"}
            elif key == "mean" and pupil.slip:
                score -= self.costs[pupil.slip]
                words = f"The {pupil.slip}, version {self.wording}."
                found = {"outcome": "partial", "reason": words, "code": pupil.slip}
            check = CheckResult(key, points, score, id=f"test_{name}", **found)
            answer = f"{key} of {pupil.number}, try {pupil.work}"
            made = Question(name, name, points, score, (check,), (), answer, key == "why")
            return replace(made, title=key, group=(key == "mean" and pupil.slip) or "")

        return report(
            questions=tuple(map(question, sorted(POINTS, key=self.ids.get))),
            max_score=12,
            concerns=(ReviewReason("It waits.", self.ids["why"], code="not-yet-marked"),),
            work_digest=f"{pupil.number}-{pupil.work}",
        )

    def grade(self, pupils, with_roster=True):
        students = [Student(e.id, e.id, {"canvas": str(e.number)}) for e in pupils]
        with Results(self.folder).writing("demo") as writer:
            writer.set_deadline(Deadline(DUE, percent_per_day=10, extensions=self.extensions))
            writer.expect([Listed(each, True) for each in students])
            for pupil, student in zip(pupils, students, strict=True):
                time = DUE + timedelta(pupil.days_late) if with_roster else None
                attempt = Attempt(student=pupil.id, submitted_at=time, with_roster=with_roster)
                writer.add(replace(self.run_of(pupil), student=student), attempt)

    def decide(self, pupil, key, action, comes_to, **fields):
        person = self.draw.choice(self.markers)
        person.decide(pupil.id, self.ids[key], action, **fields)
        pupil.done[key].append(Given(comes_to, pupil.work, person.name))
        pupil.undone[key].clear()

    def step(self, pupil, key, action, source, target):
        response = self.draw.choice(self.markers).open(pupil.id, self.ids[key])(action)
        assert response.status_code == (303 if source[key] else 422)
        target[key] += [source[key].pop()] if source[key] else []

    def do_mark(self, pupil, key):
        score = self.draw.randrange(2 * POINTS[key] + 1) / 2
        self.decide(pupil, key, "mark", score, diagnosed=None, item=None, score=score)

    def do_waive(self, pupil, key):
        if pupil.slip:
            self.decide(pupil, "mean", "mark", 6, item=None, score="")

    def do_clear(self, pupil, key):
        self.decide(pupil, key, "clear", None)

    def do_take_back(self, pupil, key):
        self.step(pupil, key, "withdraw", pupil.done, pupil.undone)

    def do_restore(self, pupil, key):
        self.step(pupil, key, "restore", pupil.undone, pupil.done)

    def do_edit(self, *_):
        slip = self.draw.choice(SLIPS)
        if self.of_groups[slip]:  # Then nobody may have the mistake, and it is not offered.
            return
        self.edits[slip] = self.draw.choice([0.5, 1, 5])
        self.markers[0].edit(self.ids["mean"], f"The {slip}", points=str(-self.edits[slip]))

    def do_mark_a_group(self, *_):
        slip, score = self.draw.choice(SLIPS), self.draw.randrange(7)
        person = self.draw.choice(self.markers)
        person.decide_group(self.ids["mean"], slip, "mark", score=score, reason="For all.")
        self.of_groups[slip].append(Given(score, 0, person.name))

    def do_undo_for_a_group(self, *_):
        slip = self.draw.choice(SLIPS)
        response = self.markers[0].open_group(self.ids["mean"], slip)("undo")
        assert response.status_code == (303 if self.of_groups[slip] else 422)
        del self.of_groups[slip][-1:]

    def do_leave_out_or_put_back(self, pupil, key):
        if pupil.slip:
            pupil.left_out ^= {pupil.slip}
            out = [alias(each.id) for each in self.pupils if pupil.slip in each.left_out]
            self.markers[0].decide_group(self.ids["mean"], pupil.slip, "members", out=out)

    def do_regrade(self, *_):
        self.grade(self.everyone, with_roster=self.draw.random() < 0.5)

    def do_reword(self, *_):
        self.wording += 1
        self.do_regrade()

    def do_reprice(self, *_):
        self.costs[self.draw.choice(SLIPS)] = self.draw.choice([2.0, 3.0, 4.0])
        self.do_regrade()

    def do_renumber(self, *_):
        self.ids = dict(zip(POINTS, self.draw.sample(["q1", "q2", "q3", "q4"], 3), strict=True))
        self.do_regrade()

    def do_rename(self, pupil, key):
        pupil.name = self.draw.randrange(3)
        self.grade([pupil])

    def do_resubmit(self, pupil, key):
        pupil.work, pupil.slip = pupil.work + 1, self.draw.choice([*SLIPS, None])
        pupil.days_late += 1
        self.wording += 1
        self.grade(self.everyone)

    def do_extend(self, pupil, key):
        self.extensions[str(pupil.number)] = self.extensions.get(str(pupil.number), 0) + 1
        self.grade(self.others[:1])

    def do_restart(self, *_):
        ann = Reviewer(self.folder)
        self.markers = [ann, ann.colleague()]

    def do_lose_the_database(self, *_):
        (self.folder / "results.sqlite").unlink()

    def expected(self, pupil):
        lost = self.edits.get(pupil.slip, self.costs.get(pupil.slip, 0))
        scores, waits = {"mean": 6 - lost, "span": 4, "why": 0}, not pupil.in_force("why")
        markers = dict.fromkeys(POINTS)
        if self.of_groups.get(pupil.slip) and pupil.slip not in pupil.left_out:
            last = self.of_groups[pupil.slip][-1]
            scores["mean"], markers["mean"] = last.score, last.by
        for key in POINTS:
            if mark := pupil.in_force(key):
                scores[key], markers[key] = mark.score, mark.by
                waits |= mark.work != pupil.work
        days = max(0, pupil.days_late - self.extensions.get(str(pupil.number), 0))
        total = sum(scores.values()) * (1 - min(days, 10) / 10)
        return (
            "needs_review" if waits else "graded",
            pytest.approx(total, abs=0.011),
            scores,
            markers,
        )

    def check(self):
        found = {}
        for final in Results(self.folder).reports():
            scores = {each.title: each.score for each in final.questions}
            markers = {e.title: e.ruling.by if e.is_marked else None for e in final.questions}
            found[final.student.id] = final.status, final.score, scores, markers
        assert found == {each.id: self.expected(each) for each in self.everyone}
        table = {own: (r["status"], float(r["score"])) for own, r in grades(self.folder).items()}
        assert table == {own: each[:2] for own, each in found.items()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("GRADER_SEEDS", 4))))
def test_no_mark_is_lost_or_changes_unasked(tmp_path, seed):
    draw = random.Random(seed)
    everything = Class(tmp_path, draw)
    actions = [name for name in dir(Class) if name.startswith("do_")]
    for action in draw.choices([*actions, *["do_mark", "do_take_back"] * 2], k=STEPS):
        pupil, key = draw.choice(everything.pupils), draw.choice(["mean", "mean", "why", "span"])
        print(action, pupil.number, key)
        getattr(everything, action)(pupil, key)
        everything.check()
