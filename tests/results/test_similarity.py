import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_answers import ORIGINAL, SHARED_SEARCH, disguised, right_answer, search
from synthetic_reports import grades, report, store

from grader.notebook.alignment import align
from grader.notebook.answer_lines import answer_code
from grader.notebook.file import Cell, Notebook
from grader.results.fingerprints import fingerprint
from grader.results.rows import row_of
from grader.results.similar_pairs import passages, similar_pairs
from grader.results.similarity import matches


def independent(size):
    chance = random.Random(size)
    return [right_answer(chance) for _ in range(size)]


def flagged(answers):
    return [(each.first, each.second) for each in matches([fingerprint(a) for a in answers])]


@pytest.mark.parametrize("size", [0, 1, 5, 30, 300, 1000])
def test_independent_right_answers_are_not_flagged(size):
    assert flagged(independent(size)) == []


@pytest.mark.parametrize("size", [5, 30, 300, 1000])
def test_planted_copies_of_an_unusual_and_of_an_ordinary_answer_rank_first(size):
    answers = independent(size)
    copies = [ORIGINAL, disguised(ORIGINAL), disguised(answers[0])]
    assert copies[1] != ORIGINAL
    assert set(flagged(answers + copies)[:2]) == {(size, size + 1), (0, size + 2)}


def test_a_copy_with_a_line_added_and_a_region_rewritten_is_flagged():
    first, *middle, _ = disguised(ORIGINAL)
    edited = (first.replace("return", "print('done')\n    return"), *middle, "print(errors(svm))")
    assert flagged([*independent(30), ORIGINAL, edited]) == [(30, 31)]


def test_a_ring_is_flagged_pair_by_pair():
    ring = [disguised(ORIGINAL, suffix) for suffix in ("_a", "_b", "_c")]
    assert set(flagged(ring + independent(30))) == {(0, 1), (0, 2), (1, 2)}


def test_what_many_wrote_or_what_is_short_is_no_hint():
    assert flagged([ORIGINAL] * 15 + independent(30)) == []
    assert flagged([ORIGINAL[-1:], ORIGINAL[-1:], (), *independent(5)]) == []


def with_searches(chance, size, shared=()):
    """A class whose first students have these searches. All else is their own."""
    searches = [*shared, *(search(chance) for _ in range(size - len(shared)))]
    return [(*right_answer(chance), each) for each in searches]


RING = (
    SHARED_SEARCH,
    SHARED_SEARCH.replace("clf", "machine").replace("tried", "seen"),
    SHARED_SEARCH + "\nprint(best_score)",
)
TRIO = {(0, 1), (0, 2), (1, 2)}


@pytest.mark.parametrize("size", [9, 15, 300])
def test_three_who_share_one_passage_with_an_unused_variable_are_flagged(size):
    assert set(flagged(with_searches(random.Random(size), size, RING))) == TRIO


@pytest.mark.parametrize("use", ["print(tried)", "print(f'{tried}')"])
def test_the_usual_search_is_no_hint_when_every_variable_is_used(use):
    shared = [f"{SHARED_SEARCH}\n{use}"] * 3
    assert flagged(with_searches(random.Random(15), 15, shared)) == []


def test_an_unused_variable_in_two_different_answers_is_no_hint():
    shared = [SHARED_SEARCH, f"tried = []\n{ORIGINAL[0]}"]
    assert flagged(with_searches(random.Random(15), 15, shared)) == []


def test_one_passage_that_is_the_same_name_for_name_is_flagged():
    assert set(flagged(with_searches(random.Random(15), 15, [ORIGINAL[0]] * 3))) == TRIO


def test_hints_reach_the_instructor_alone_and_spare_a_group(tmp_path):
    others = independent(8)
    store(
        tmp_path,
        *(report(f"other{n}", own_code=code) for n, code in enumerate(others[1:])),
        report("author", own_code=ORIGINAL),
        report("copier", own_code=disguised(ORIGINAL)),
        report("mate1", group="Team", own_code=others[0]),
        report("mate2", group="Team", own_code=others[0]),
    )
    index = (tmp_path / "index.html").read_text("utf-8")
    hints = index.partition('id="similar"')[2].partition("</section>")[0]
    assert "author" in hints and "copier" in hints
    assert hints.count("<pre>") >= 2
    assert "mate" not in hints and "other" not in hints
    assert "author" not in (tmp_path / "feedback/copier.html").read_text("utf-8").split("<body>")[1]
    assert {(row["status"], row["score"]) for row in grades(tmp_path).values()} == {
        ("graded", "10")
    }


def test_passages_are_quoted_as_each_student_wrote_them():
    copy = disguised(ORIGINAL)[0]
    ((ours, theirs),) = passages(("x = '''\n'''", ORIGINAL[0]), (f"{copy}\nprint(1)", "y = 2"))
    assert ours.split() == ORIGINAL[0].split()
    assert theirs == copy[copy.index("def ") :].rstrip() != ours


REGION = "# TODO (Question 1)\n{}\n# /TODO (Question 1)"
STARTER = Notebook(tuple(Cell("code", each) for each in ("a = 1", REGION.format(""), "b = 2")))
SCAFFOLD = ORIGINAL[0]
EARLIER_EDITIONS = {
    "a given cell": lambda own: ["a = 1", REGION.format(own), "b = 2", SCAFFOLD],
    "a start in the region": lambda own: ["a = 1", REGION.format(f"{SCAFFOLD}\n{own}"), "b = 3"],
    "no markers": lambda own: ["c = 0", "a = 1", SCAFFOLD, own, "b = 2"],
}


def pairs_among(works):
    rows = []
    for at, cells in enumerate(works):
        plan = align(Notebook(tuple(Cell("code", each) for each in cells)), STARTER)
        made = report(str(at), own_code=plan.own_code, answer_code=answer_code(plan, STARTER))
        rows.append(row_of(made, str(at)))
    return {(int(each.first.id), int(each.second.id)) for each in similar_pairs(rows)}


@pytest.mark.parametrize("edition", EARLIER_EDITIONS)
def test_an_earlier_edition_is_no_hint_and_a_copy_on_it_still_is(edition):
    answers, earlier = ["\n".join(each) for each in independent(13)], EARLIER_EDITIONS[edition]
    others = [["a = 1", REGION.format(each), "b = 2"] for each in answers[5:]]
    works = [*map(earlier, answers[:5]), *others]
    assert len(flagged(works)) >= 10
    assert pairs_among(works) == set()
    assert pairs_among([*works, works[0]]) == {(0, 13)}


def test_three_who_hand_in_one_work_on_an_earlier_edition_are_flagged():
    others = [["a = 1", REGION.format("\n".join(each)), "b = 2"] for each in independent(12)]
    copy = ["a = 1", REGION.format("\n".join(ORIGINAL)), "b = 2", "c = 3"]
    assert pairs_among([copy] * 3 + others) == TRIO


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.sampled_from("ab1 \n'\"\\#%!().é\ud800"), max_size=300))
def test_code_need_not_parse_and_a_comment_changes_nothing(code):
    assert fingerprint([f"# note\n{code}"]) == fingerprint([code])


if __name__ == "__main__":
    # The tables in docs/similarity.md.
    for size in (5, 30, 100, 300, 1000):
        unusual = ordinary = false = 0
        for seed in range(20):
            chance = random.Random(f"class {seed} of {size}")
            answers = [right_answer(chance) for _ in range(size)]
            false += len(flagged(answers))
            first = flagged([*answers, ORIGINAL, disguised(ORIGINAL), disguised(answers[0])])[:2]
            unusual += (size, size + 1) in first
            ordinary += (0, size + 2) in first
        print(f"{size} students: {unusual=} {ordinary=} {false=}")
    for size in (9, 15, 30, 100, 300):
        found = false = 0
        for seed in range(20):
            chance = random.Random(f"searches {seed} of {size}")
            false += len(flagged(with_searches(chance, size)))
            found += set(flagged(with_searches(chance, size, RING))) >= TRIO
        print(f"{size} students, one passage: {found=} {false=}")
