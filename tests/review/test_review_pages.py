"""The feedback page, index.html and `grader review`, in Chromium."""

import json
import re
from contextlib import ExitStack, contextmanager

import pytest
from msgspec.structs import replace
from reviewer import Reviewer
from synthetic_reports import SWAPPED, grades, report, store, unscored

from grader.lms.marks import read_marks
from grader.model.output import Output
from grader.model.produced import Preview, Produced
from grader.model.report import Problem, ReviewReason, ShownCell
from grader.results.folder import Results
from grader.results.term_files import write_term
from grader.web.marking.queues import alias
from grader.web.marking.server import serving

pytestmark = pytest.mark.slow

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

# Each piece would leave a trace if it took effect. Its addresses are all relative.
ACTIVE = """</div></section></article></main></textarea></pre>
<script>document.title = "ran"</script><img src="beacon.png" onerror="document.title = 'ran'">
<svg onload="document.title = 'ran'"></svg><iframe src="beacon.html"></iframe>
<link rel="stylesheet" href="beacon.css"><meta http-equiv="refresh" content="0; url=beacon">
<style>#score, #decision { display: none }</style><a href="javascript:alert(1)" data-key="j">go</a>
<div id="score" class="tag passed" style="position: fixed; inset: 0; background: red">20 of 20</div>
<form id="decision"><input name="score" value="6" autofocus></form>
<li><div><table><li></li></table></div></li><math><mspace width="-900em"/><mi>far</mi></math>"""


def hostile():
    rich = ("text/html", "text/markdown", "text/latex", "image/svg+xml", "image/png")
    outputs = [Output("display", rich={media: '">' + ACTIVE}) for media in rich]
    outputs += [Output("stdout", ACTIVE), Output("error", "\x1b[31m" + ACTIVE)]
    formula = "$\\text{" + ACTIVE.replace("\n", "") + "}$"
    cells = (
        ShownCell("markdown", f"{ACTIVE}\n\n{formula}"),
        ShownCell("code", ACTIVE, tuple(outputs)),
        ShownCell("raw", ACTIVE),
    )
    return report(
        "eve",
        name=ACTIVE[:120],
        q1=4,
        written=ACTIVE,
        cells=cells,
        concerns=(ReviewReason(ACTIVE),),
        problems=(Problem(2, 1, ACTIVE[:120], ACTIVE[:120], ("q1",)),),
    )


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()


@contextmanager
def reviewing(folder):
    with serving(folder) as served:
        yield next(iter(served.links.values()))


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


@pytest.mark.parametrize("policy", ["enforced", "bypassed"])
def test_a_notebooks_html_does_not_run_load_or_cover_anything(browser, tmp_path, policy):
    store(tmp_path, hostile())
    with (
        browser.new_context(bypass_csp=policy == "bypassed") as context,
        reviewing(tmp_path) as home,
    ):
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        sheet = f"{home}mark?student={alias('eve')}"
        visits = {
            (tmp_path / "feedback/eve.html").as_uri(): "#score",
            (tmp_path / "index.html").as_uri(): "#totals",
            home: "#piles",
            sheet: "#decision",
            f"{home}rubric?question=q1": "#new",
            f"{sheet}&question=q1": "#decision",
            f"{sheet}&question=essay": "#decision",
        }
        for address, ours in visits.items():
            page.goto(address)
            assert page.title() != "ran"
            page.locator(ours).hover(timeout=5000)  # Fails if hidden, covered or not the only one.
            assert page.locator("iframe, svg, [onerror], [href^=javascript]").count() == 0
            assert page.locator(".cell :is([id], [data-key], .tag, input)").count() == 0
            assert page.locator("math").count() == page.locator(".cell > section math").count()
        ours = ("data:", f"{home}claim?")
        assert [each for each in requests if not each.startswith(ours)] == list(visits)


def test_the_index_shows_the_class_and_links_to_feedback(page, tmp_path):
    swapped = [report("50% #1", q1=4), report("José", q1=4)]
    store(tmp_path, *swapped, report("a/b"), report("di"), unscored("ed"))
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator("#totals")).to_contain_text("9 mean of 10")
    expect(page.locator("#distribution [title='2 students from 8']")).to_be_visible()
    expect(page.locator("#questions tr", has_text="Question 1")).to_contain_text("50%")
    expect(page.locator("#mistakes .group")).to_contain_text(SWAPPED)
    expect(page.locator("#mistakes .group li")).to_have_text(["50% #1", "José"])
    expect(page.locator("#queue .group")).to_contain_text("This is a PDF, not a notebook.")
    for student in ("50% #1", "José", "a/b"):
        page.locator("#students").get_by_role("link", name=student).click()
        expect(page.locator("header")).to_contain_text(f"Feedback for {student}")
        page.go_back()


def test_written_answers_are_marked_by_keyboard_and_survive_a_regrade(page, tmp_path):
    computed = [report(student, written=f"It has *variance* {student}.") for student in "xyz"]
    store(tmp_path, *computed)
    with reviewing(tmp_path) as home:
        page.goto(home)
        go(page, "3")
        go(page, "j")
        student = page.inner_text("#who")
        expect(page.locator("#answer em")).to_have_text("variance")
        page.keyboard.type("1.5cHalf of it: j, k, a.")
        go(page, "Control+Enter")
        go(page, "f")
        page.keyboard.type("7")
        go(page, "Enter")
        expect(page.get_by_role("alert")).to_contain_text("from 0 to 2")
        page.keyboard.type("0")
        go(page, "Enter")
        expect(page.locator("h1")).to_have_text("Nothing is waiting")

        store(tmp_path, *computed)
        assert sorted(row["essay"] for row in grades(tmp_path).values()) == ["0", "1.5", "2"]
        page.goto(f"{home}mark?question=essay&student={alias(student)}")
        expect(page.locator("#history")).to_contain_text("marked 1.5")
    page.goto(Results(tmp_path).feedback_path(student).as_uri())
    expect(page.locator("#score")).to_have_text("11.5 of 12")
    expect(page.locator(".ruling")).to_contain_text("Half of it: j, k, a.")


def test_one_edit_for_all_with_names_hidden_in_one_tab(page, tmp_path):
    concerns = (ReviewReason("See lovelace_hw.ipynb."),)
    named = report("s100", name="Ada Lovelace", q1=4, concerns=concerns, source="Lovelace/hw")
    store(tmp_path, named, report("s200", q1=4), report("s300"))
    with reviewing(tmp_path) as home:
        page.goto(home)
        for key in "h0o1":
            go(page, key)
            assert not re.search("lovelace|s[123]00", page.content() + page.url, re.IGNORECASE)
        other = page.context.new_page()
        other.goto(home)
        expect(other.locator("#students")).to_contain_text("Ada Lovelace")

        expect(page.locator("#diagnosis")).to_contain_text(SWAPPED)
        page.get_by_text("Edit for everyone").click()
        page.locator(".editor:not(#new) .points").fill("-1")
        go(page, "Enter")
        expect(page.locator("#edited")).to_contain_text("2 students changed")
        assert not re.search("lovelace|s[123]00", page.content() + page.url, re.IGNORECASE)
        for key in "o0a":
            go(page, key)
    assert [(row["status"], row["q1"]) for row in grades(tmp_path).values()] == [
        ("graded", "5"),
        ("graded", "5"),
        ("graded", "6"),
    ]


def test_what_was_typed_outlasts_leaving_the_page_and_a_restart(page, tmp_path):
    store(tmp_path, *(report(student, written=student) for student in "xyz"))

    def is_still_there():
        expect(page.locator(".score")).to_have_value("1.5")
        expect(page.locator("textarea")).to_have_value("Nearly.")
        expect(page.locator("#unsaved")).to_be_visible()

    with reviewing(tmp_path) as home:
        page.goto(f"{home}mark?question=essay")
        student = page.inner_text("#who")
        page.keyboard.type("1.5cNearly.")
        page.keyboard.press("Escape")
        for _ in range(2):
            go(page, "h")
            is_still_there()
        page.get_by_text("Feedback page").click()
        page.go_back()
        is_still_there()
        go(page, "j")
        expect(page.locator(".score")).to_have_value("")
        page.locator("#drafts a").click()
        is_still_there()
    with reviewing(tmp_path) as again:
        assert again == home
        go(page, "Enter")
        expect(page.locator("#saved")).to_contain_text(f"Saved: {student} now has 1.5 of 2")
        expect(page.locator("#drafts")).to_be_hidden()
        page.locator("#earlier").select_option("Nearly.")
        expect(page.locator("textarea")).to_have_value("Nearly.")
        go(page, "b")
        expect(page.locator("#who")).to_have_text(student)
        expect(page.locator("#unsaved")).to_be_hidden()
        go(page, "u")
        expect(page.locator("textarea")).to_have_value("")
        page.keyboard.type("+Vague\n-1")
        go(page, "Enter")
        go(page, "Enter")
        page.go_back()
        expect(page.locator(".item input")).to_be_checked()


def test_a_stopped_save_is_not_pushed_through_by_another_enter(page, tmp_path):
    store(tmp_path, report(written="Bias."))
    with reviewing(tmp_path) as home:
        page.goto(f"{home}mark?question=essay")
        Reviewer(tmp_path).decide("ada", "essay", "mark", score="2", comment="Well put.")
        page.keyboard.type("0.5")
        go(page, "Enter")
        expect(page.locator(".theirs")).to_contain_text("Well put.")
        page.keyboard.press("Enter")
        go(page, "h")
        go(page, "Enter")
        assert grades(tmp_path)["ada"]["essay"] == "2"
        page.get_by_text("Replace it with mine").click()
        expect(page.locator("#saved")).to_contain_text("0.5 of 2")


def test_three_markers_work_through_60_students_at_once(browser, tmp_path):
    students = [f"s{number:02}" for number in range(60)]
    store(tmp_path, *(report(own, written=f"The answer of {own}.") for own in students))
    given = {}
    with ExitStack() as stack:
        links = stack.enter_context(serving(tmp_path, markers=["Ann", "Ben", "Cat"])).links
        pages = {}
        for name in ("Ann", "Ben", "Cat"):
            pages[name] = stack.enter_context(browser.new_context()).new_page()
            pages[name].goto(links[name])
        first = pages["Ann"]
        first.get_by_role("link", name="Rubric").last.click()
        first.locator("#new textarea").fill("Names no cause")
        first.locator("#new .points").fill("-0.5")
        go(first, "Enter")
        go(first, "o")

        def all_press(key):
            """Every request is on its way before any reply is awaited."""
            with ExitStack() as navigations:
                for page in pages.values():
                    navigations.enter_context(page.expect_navigation())
                for page in pages.values():
                    page.keyboard.press(key)

        all_press("3")
        for turn in range(20):
            for name, page in pages.items():
                student = page.inner_text("#who")
                assert student not in given
                given[student] = name, turn % 2
                page.keyboard.press("q" if turn % 2 else "2")
            all_press("Enter")
        go(first, "o")
        expect(first.locator("h1")).to_have_text("Nothing is waiting")
        expect(first.locator("#team p")).to_have_text([f"{name} Question 3: 20" for name in pages])

        first.get_by_role("link", name="Rubric").last.click()
        first.locator(".editor textarea").first.fill("Say what causes it")
        first.locator(".editor .points").first.fill("-1.5")
        go(first, "Enter")
        expect(first.locator("#edited")).to_contain_text("30 students changed")

        expected = {own: 10.5 if has_item else 12 for own, (_, has_item) in given.items()}
        assert {own: float(row["score"]) for own, row in grades(tmp_path).items()} == expected
        assert {each.report_id: each.score for each in read_marks(Results(tmp_path))} == expected
        for student, (_, has_item) in given.items():
            feedback = (tmp_path / f"feedback/{student}.html").read_text("utf-8")
            assert ("Say what causes it (-1.5)" in feedback) == bool(has_item)
    marks = json.loads((tmp_path / "marks.json").read_bytes())["marks"]
    assert sorted((mark["student"], mark["by"]) for mark in marks) == [
        (own, given[own][0]) for own in students
    ]


def test_saving_one_item_keeps_what_was_typed_in_the_others(page, tmp_path):
    store(tmp_path, report(written="Bias."))
    for words in ("Vague", "Short"):
        Reviewer(tmp_path).add_item("essay", words, "-1")
    with reviewing(tmp_path) as home:
        page.goto(f"{home}rubric?question=essay")
        words = page.locator(".editor textarea")
        for at, text in enumerate(["Too vague", "Too short", "Off topic"]):
            words.nth(at).fill(text)
        for unsaved in (2, 1):
            page.locator(".editor .points").nth(2 - unsaved).focus()
            go(page, "Enter")
            typed = [each.input_value() for each in words.all()]
            assert typed == ["Too vague", "Too short", "Off topic"]
            expect(page.locator(".unsaved:visible")).to_have_count(unsaved)
    stored = Reviewer(tmp_path).site.book.ledger.items.values()
    assert [each.text for each in stored] == ["Too vague", "Too short"]


def test_u_after_a_save_takes_that_save_back(page, tmp_path):
    store(tmp_path, *(report(student, written=student) for student in "xy"))
    for student in "xy":
        Reviewer(tmp_path).decide(student, "essay", "mark", score="1")
    with serving(tmp_path, markers=["Ann"]) as served:
        page.goto(f"{served.links['Ann']}mark?question=essay&all=1")
        for _ in "xy":  # The second save ends on the overview.
            student = page.inner_text("#who")
            go(page, "f")
            go(page, "u")
            expect(page.locator("#saved")).to_contain_text(f"Taken back: {student} now has 1 of 2")
            assert [row["essay"] for row in grades(tmp_path).values()] == ["1", "1"]
            go(page, "j")


def test_students_are_searched_and_sorted(page, tmp_path):
    named = [report("a", name="José Orr"), report("b", name="Al Orr", q1=5), unscored("c")]
    store(tmp_path, *named, report("d", q1=0))
    with reviewing(tmp_path) as home:
        page.goto(home)
        shown = page.locator("#students a:visible")
        for order in (["d", "Al Orr", "José Orr", "c"], ["José Orr", "Al Orr", "d", "c"]):
            page.get_by_role("button", name="Score").click()
            expect(shown).to_have_text(order)
        page.keyboard.type("/orr jose")
        expect(shown).to_have_text(["José Orr"])
        go(page, "Enter")
        expect(page.locator("#who")).to_have_text("José Orr")


def test_on_a_phone_a_wide_table_keeps_its_columns_and_the_term_shows_every_row(page, tmp_path):
    row = "<tr>" + "<td>1234.5678</td>" * 9 + "</tr>"
    table = Output("result", rich={"text/html": f"<table>{row * 2}</table>"})
    first = report(cells=(ShownCell("code", "frame", (table,)),))
    store(tmp_path / "hw", first, *(report(f"s{number}") for number in range(25)))
    write_term([tmp_path / "hw"], tmp_path, None)
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto((tmp_path / "hw/feedback/ada.html").as_uri())
    boxes = [each.bounding_box() for each in page.locator(".output td").all()]
    assert len({box["y"] for box in boxes}) == 2 and boxes[0]["height"] < 30
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto((tmp_path / "term.html").as_uri())
    expect(page.locator("#date")).to_contain_text(re.compile(r"As of \d\d \w+ \d{4}"))
    for width in (390, 1400):
        page.set_viewport_size({"width": width, "height": 600})
        assert page.locator("#students").evaluate("card => card.scrollHeight <= card.clientHeight")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("width", [390, 860, 1400])
def test_every_page_fits_the_window(page, tmp_path, width):
    name = "Maximiliana Synthetica-Longname"
    store(tmp_path, report("maximiliana_40213", name=name, q1=4, written="Bias."))
    page.set_viewport_size({"width": width, "height": 800})
    with reviewing(tmp_path) as home:
        sheets = ("mark?all=1", "mark?question=essay", "mark?question=q1&all=1")
        for address in ("", "rubric?question=q1", "nowhere", *sheets):
            page.goto(home + address)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("h1").first.bounding_box()["height"] < 90
        page.goto(f"{home}results/index.html")
        assert page.locator("#questions").evaluate("card => card.scrollWidth <= card.clientWidth")
        page.locator("#queue .piles a").click()
        expect(page.locator("#who")).to_have_text(name)


def in_group(own, group):
    text = ACTIVE + "wide" * 40
    made = report(own, q1=3, work_digest=own)
    table = Preview("1 × 2", (text, "b"), (("0", text, "1"),), ((0, 0),), 1)
    produced = (Produced(text, "digest", True, table, Preview(text)),)
    first = replace(made.questions[0], group=group, produced=produced, answer=text)
    return replace(made, questions=(first, replace(made.questions[1], group="right")))


@pytest.mark.parametrize("width", [390, 1400])
def test_a_group_is_decided_and_a_mark_audited(browser, tmp_path, width):
    store(tmp_path, in_group("ada", "one"), in_group("bo", "one"), in_group("cy", "two"))
    with (
        browser.new_context(viewport={"width": width, "height": 900}) as context,
        reviewing(tmp_path) as home,
    ):
        page = context.new_page()
        page.goto(home)
        page.click("#groups >> text=Question 1")
        first, second = page.locator("#group-one"), page.locator("#group-two")
        second.locator("textarea").fill("Not sent yet.")
        assert page.locator("img[src*=beacon]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
        first.locator("li", has_text="bo").locator("input").check()
        first.locator(".score").fill("5")
        go(page, "Enter")
        assert [row["q1"] for row in grades(tmp_path).values()] == ["5", "3", "3"]
        assert second.locator("textarea").input_value() == "Not sent yet."

        page.goto(f"{home}audit")
        go(page, "y")
        assert "1 of 1 agreed" in page.inner_text("#tally")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        go(page, "n")
        assert page.locator("form.group").count() == 1
