"""Loose files, folders, clones and students' own zips. All names are synthetic."""

import json
import os
import stat
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_downloads import (
    OTHER_ASSIGNMENT,
    STARTER,
    answer,
    author,
    authors,
    by_id,
    intake,
    notebook,
    put,
    zipped,
)
from synthetic_reports import report

from grader.errors import GraderError, Unreadable
from grader.intake import choose_work, entries, wanted_for
from grader.model.report import ShownCell
from grader.notebook.file import read_notebook
from grader.render.feedback_notebook import feedback_notebook

ADA, BOB = answer("ada"), answer("bob")
both = pytest.mark.parametrize("place", ["class", "class.zip"])


def adas(tmp_path, files):
    """Ada's submission, from her folder in a class."""
    own = {f"ada/{name}": data for name, data in files.items()}
    found = by_id(put(tmp_path / "class", own | {"bob/x.ipynb": BOB}))
    assert found.keys() == {"ada", "bob"}
    return found["ada"]


@both
def test_loose_files_go_by_their_stems(tmp_path, place):
    stems = {
        "a.ipynb": "a",
        "a (1).ipynb": "a (1)",
        "b.ipynb.json": "b",
        "c.ipynb.txt": "c",
        "D.IPYNB": "D",
        "d.e.ipynb": "d.e",
        "f.ipynb (1).txt": "f",
        "g.json": "g",
        "李雷.ipynb": "李雷",
        unicodedata.normalize("NFD", "Zoë.ipynb"): "Zoë",
    }
    litter = (".ipynb_checkpoints/a-checkpoint.ipynb", "__MACOSX/._a.ipynb", "._a.ipynb")
    files = {name: answer(stem) for name, stem in stems.items()} | dict.fromkeys(litter, BOB)
    files |= {".DS_Store": "", "a.pdf": "%PDF", ".vscode/settings.json": "{}"}
    assert authors(put(tmp_path / place, files)) == {stem: stem for stem in stems.values()}


@pytest.mark.parametrize("place", ["in", "in.zip"])
@pytest.mark.parametrize("wrapper", ["", "submissions/", "week 3/submissions/"])
def test_a_folder_for_each_student(tmp_path, place, wrapper):
    files = {f"{wrapper}ada/deep/x.ipynb": ADA, f"{wrapper}bob/line-fit.ipynb": BOB}
    assert authors(put(tmp_path / place, files)) == {"ada": "ada", "bob": "bob"}


def test_a_class_of_one_keeps_the_folders_name(tmp_path):
    files = {"ada/line-fit.ipynb": ADA, "ada/notes.ipynb": OTHER_ASSIGNMENT}
    assert authors(put(tmp_path / "class", files)) == {"ada": "ada"}


def test_a_shell_pattern_finds_what_the_folder_does(tmp_path):
    files = {
        "ada/a.ipynb": ADA,
        "ada/a (1).ipynb": ADA,
        "bob/line-fit.ipynb": BOB,
        "cy/c.ipynb": answer("cy"),
        "di.zip": zipped({"work/d.ipynb": answer("di")}),
        "eve.ipynb": answer("eve"),
    }
    folder = put(tmp_path / "class", files)
    expected = {who: who for who in ("ada", "bob", "cy", "di", "eve")}
    assert authors(*folder.iterdir()) == authors(folder) == expected


def test_two_sections_and_one_stem_in_both(tmp_path):
    first = put(tmp_path / "mon", {"ada.ipynb": ADA, "bob.ipynb": BOB})
    second = put(tmp_path / "tue", {"ada.ipynb": answer("another")})
    expected = {"ada (mon)": "ada", "ada (tue)": "another", "bob": "bob"}
    assert authors(first, second, first) == expected
    assert authors(*first.iterdir(), *second.iterdir()) == expected
    assert "ada (tue)" in intake(first, second).notices[0]


def test_ids_that_differ_by_case_are_two_students(tmp_path):
    files = {"ada.ipynb": ADA, "Ada.ipynb": BOB}
    assert authors(put(tmp_path / "class.zip", files)) == {"ada": "ada", "Ada": "bob"}


@pytest.mark.parametrize("place", ["ada", "ada.zip"])
def test_one_students_folder_named_alone(tmp_path, place):
    files = {"line-fit.ipynb": ADA, "data/x.csv": "1", "feedback.ipynb": RETURNED["as sent"]}
    assert authors(put(tmp_path / place, files)) == {"ada": "ada"}


def test_a_class_kept_in_git_beside_the_starter_is_a_class(tmp_path):
    files = {".git/HEAD": "", "line-fit.ipynb": STARTER, "ada.ipynb": ADA, "bob/b.ipynb": BOB}
    assert by_id(put(tmp_path / "class", files)).keys() == {"ada", "bob", "line-fit"}


@pytest.mark.parametrize(
    "beside",
    [
        {"line-fit (1).ipynb": ADA},
        {"line-fit.ipynb": STARTER},
        {"line-fit.ipynb": STARTER.replace(b"\n", b"\r\n").replace(b"cell-1", b"other")},
        {".ipynb_checkpoints/line-fit-checkpoint.ipynb": BOB, "__MACOSX/x.ipynb": BOB},
        {"words.ipynb": OTHER_ASSIGNMENT},
        {"line-fitting.ipynb": OTHER_ASSIGNMENT},
        {"venv/lib/site-packages/x/line-fit.ipynb": BOB},
        {"copy.zip": zipped({"mine.ipynb": ADA})},
        {"data.zip": b"PK cut short"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_what_lies_beside_the_answer_is_no_concern(tmp_path, beside):
    submission = adas(tmp_path, {"mine.ipynb": ADA} | beside)
    assert (author(submission), submission.concerns) == ("ada", ())


@pytest.mark.parametrize(
    "names",
    [
        ["line-fit.ipynb", "Untitled.ipynb"],
        ["line-fit.ipynb", "ada/ada.ipynb"],
        ["line-fit/line-fit.ipynb", "line-fit/mine.ipynb", ".git/HEAD"],
    ],
)
def test_an_answer_written_afresh_beats_the_starter(tmp_path, names):
    files = dict(zip(names, (STARTER, notebook("author = 'ada'"), ""), strict=False))
    assert author(adas(tmp_path, files | {"empty.ipynb": notebook("")})) == "ada"


def test_of_two_answers_the_fuller_is_graded_and_a_person_is_told(tmp_path):
    fuller = ADA.replace(b"offset = 0", b"offset = 0\\nmore = 1")
    submission = adas(tmp_path, {"line-fit.ipynb": BOB, "line-fit (1).ipynb": fuller})
    assert author(submission) == "ada"
    assert "line-fit (1).ipynb was graded, and not line-fit.ipynb" in submission.concerns[0].reason


def test_a_damaged_answer_beside_the_starter_is_not_a_zero(tmp_path):
    submission = adas(tmp_path, {"line-fit.ipynb": STARTER, "mine.ipynb": ADA[:90]})
    with pytest.raises(Unreadable, match=r"mine\.ipynb: The notebook is cut short"):
        submission.read()


SAVED_AS = ["work.json", "work.txt", "WORK.IPYNB.TXT", "work", "work.py", "work.zip", "work.md"]


@both
@pytest.mark.parametrize("name", SAVED_AS)
def test_a_notebook_is_known_by_its_content_whatever_its_suffix(tmp_path, place, name):
    beside = {"line-fit.ipynb": STARTER, "scores.json": '{"cells": [1], "kind": "other"}'}
    files = {f"ada/{name}": ADA, name: answer("work"), "bob/x.ipynb": BOB}
    found = by_id(put(tmp_path / place, files | {f"ada/{n}": each for n, each in beside.items()}))
    assert {own.lower(): (author(s), s.read().helpers, s.concerns) for own, s in found.items()} == {
        own: (own, {}, ()) for own in ("ada", "bob", "work")
    }


def feedback_on(work):
    cells = tuple(ShownCell(cell.kind, cell.source) for cell in read_notebook(work).cells)
    return feedback_notebook(report(cells=(*cells, ShownCell("code", "more = 1"))))


def without_first_cell(content):
    return json.dumps({"cells": json.loads(content)["cells"][1:]}).encode()


RETURNED = {
    "as sent": feedback_on(BOB),
    "without its head or metadata": without_first_cell(feedback_on(BOB)),
    "of release 0.1.0": feedback_on(BOB).replace(b" grader-feedback", b""),
}


@pytest.mark.parametrize("name", ["feedback.ipynb", "line-fit.ipynb", "marked.txt"])
@pytest.mark.parametrize("returned", RETURNED.values(), ids=RETURNED)
def test_returned_feedback_is_never_taken_for_the_work(tmp_path, name, returned):
    beside_work = adas(tmp_path / "1", {name: returned, "mine.ipynb": ADA})
    assert (author(beside_work), beside_work.concerns) == ("ada", ())
    beside_starter = adas(tmp_path / "2", {name: returned, "mine.ipynb": STARTER})
    assert [each.code for each in beside_starter.concerns] == ["file-elsewhere"]
    for place, more in (("3", {}), ("4", {"again.ipynb": returned})):
        with pytest.raises(Unreadable, match="feedback notebook"):
            adas(tmp_path / place, {name: returned} | more).read().cells()


def test_one_pasted_box_of_feedback_does_not_spoil_the_work():
    box = json.loads(RETURNED["as sent"])["cells"][0]
    pasted = json.dumps({"cells": [box, *json.loads(ADA)["cells"]]}).encode()
    assert len(read_notebook(pasted).cells) == 3


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("ada_4021_88107_lab.ipynb", "ada_4021_88108_lab-1.ipynb"),
        ("L_ada_attempt_2031-02-03-04-05-06_a.ipynb", "L_ada_attempt_2031-02-09-04-05-06_a.ipynb"),
    ],
)
def test_feedback_that_is_uploaded_later_replaces_no_work(tmp_path, earlier, later):
    found = authors(put(tmp_path / "class", {earlier: ADA, later: RETURNED["as sent"]}))
    assert list(found.values()) == ["ada"]


def test_a_notebook_that_was_never_examined_goes_to_a_person(tmp_path, monkeypatch):
    monkeypatch.setattr("grader.intake.choice.MAX_EXAMINED", 2)
    (concern,) = adas(tmp_path, {"a.ipynb": ADA, "b.ipynb": ADA, "c.ipynb": BOB}).concerns
    assert concern.reason == "a.ipynb was graded, but the work may be in c.ipynb."


@pytest.mark.parametrize("own", [ADA, STARTER], ids=["answered", "untouched"])
def test_a_clone_with_other_assignments(tmp_path, own):
    marker = tmp_path / "ran"
    files = {
        ".git/config": f"[core]\nfsmonitor = touch {marker}\n",
        "assignments/line-fit/line-fit.ipynb": own,
        "assignments/line-fit-2/line-fit-2.ipynb": BOB,
        "assignments/words/words.ipynb": OTHER_ASSIGNMENT,
        "scratch.ipynb": OTHER_ASSIGNMENT,
    }
    submission = adas(tmp_path, files)
    assert (submission.read().notebook, submission.concerns) == (own, ())
    assert submission.submitted_at is None
    assert not marker.exists()


def test_helper_modules_come_along(tmp_path):
    files = {
        "work/x.ipynb": notebook("import shared, utils"),
        "work/utils (1).py": "a",
        "work/pkg/__init__.py": "",
        "work/pkg/sub/deep.py": "b",
        "work/data.csv": "",
        "shared.py": "c",
        "setup.py": "",
    }
    expected = {
        "utils.py": b"a",
        "pkg/__init__.py": b"",
        "pkg/sub/deep.py": b"b",
        "shared.py": b"c",
    }
    assert adas(tmp_path, files).read().helpers == expected
    assert adas(tmp_path / "z", {"all.zip": zipped(files)}).read().helpers == expected


def test_a_module_among_loose_notebooks_goes_to_those_that_import_it(tmp_path):
    files = {
        "ada.ipynb": notebook("from utils import f\nimport bob"),
        "utils.py": "import pkg.more",
        "pkg/more.py": "",
        "bob.ipynb": BOB,
        "bob.py": "secret",
        "cy.py": "exported",
    }
    folder = put(tmp_path / "class", files)
    found = by_id(folder)
    assert found.keys() == {"ada", "bob", "cy"}
    assert found["ada"].read().helpers.keys() == {"utils.py", "pkg/more.py"}
    assert by_id(folder / "ada.ipynb")["ada"].read() == found["ada"].read()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ada.pdf", "a PDF"),
        ("ada.ipynb - Colab.pdf", "a PDF"),
        ("ada.HTML", "an HTML page"),
        ("ada.py", "a script"),
        ("ada.tar.gz", "not a zip"),
        ("ada.docx", "ada.docx"),
        ("ada.zip", "cut short"),
        ("ada/.ipynb_checkpoints/x-checkpoint.ipynb", "No notebook"),
    ],
)
@both
def test_another_kind_of_file_gets_a_row_and_a_cause(tmp_path, place, name, cause):
    found = by_id(put(tmp_path / place, {name: "text", "bob.ipynb": BOB}))
    with pytest.raises(Unreadable, match=cause):
        found["ada"].read()


def test_links_and_pipes_are_never_read(tmp_path):
    secret = put(tmp_path / "solutions", {"line-fit.ipynb": BOB, "key.py": "key"})
    folder = put(tmp_path / "class", {"di/x.ipynb": notebook("import key, pkg"), "cy/a.md": ""})
    (folder / "ada.ipynb").symlink_to(secret / "line-fit.ipynb")
    (folder / "bob").symlink_to(secret)
    (folder / "cy/line-fit.ipynb").symlink_to(secret / "line-fit.ipynb")
    (folder / "di/key.py").symlink_to(secret / "key.py")
    (folder / "di/pkg").symlink_to(secret)
    os.mkfifo(folder / "eve.ipynb")
    for found in (by_id(folder), by_id(*folder.iterdir())):
        assert found.pop("di").read().helpers == {}
        assert found.keys() == {"ada", "bob", "cy", "eve"}
        for submission in found.values():
            with pytest.raises(Unreadable, match=r"is a link|not an ordinary file"):
                submission.read()


def test_a_file_swapped_for_a_link_after_listing_is_not_followed(tmp_path):
    folder = put(tmp_path / "class", {"ada.ipynb": ADA, "bob.ipynb": BOB})
    found = by_id(folder)
    (folder / "ada.ipynb").unlink()
    (folder / "ada.ipynb").symlink_to(folder / "bob.ipynb")
    with pytest.raises(Unreadable):
        found["ada"].read()


def test_a_zip_cannot_escape_or_link(tmp_path):
    link = zipfile.ZipInfo("link.py")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    members = {"x.ipynb": ADA, "../../up.py": "", "/top.py": "", "C:\\win.py": "", link: "key.py"}
    work = adas(tmp_path, {"own.zip": zipped(members)}).read()
    assert work.helpers.keys() == {"up.py", "top.py"}
    assert [path.name for path in tmp_path.rglob("*.py")] == []


def test_zips_do_not_expand_without_bound(tmp_path, monkeypatch):
    monkeypatch.setattr("grader.intake.work.MAX_BYTES", 1_000_000)
    monkeypatch.setattr(entries, "MAX_ZIP_MEMBERS", 50)
    lying = bytearray(zipped({"x.ipynb": b" " * 2_000_000}))
    size_at = lying.rindex(b"PK\x01\x02") + 24
    lying[size_at : size_at + 4] = (100).to_bytes(4, "little")
    files = {
        "limit of 1 MB": zipped({"x.ipynb": b" " * 2_000_000}),
        "damaged": bytes(lying),
        "limit of 50 files": zipped({f"{n}.ipynb": "" for n in range(51)}),
        "2 deep": zipped({"a.zip": zipped({"b.zip": zipped({"x.ipynb": ADA})})}),
        "unusual": zipped({"x.ipynb": ADA}, zipfile.ZIP_BZIP2),
    }
    found = by_id(put(tmp_path / "class.zip", {f"{k}.zip": data for k, data in files.items()}))
    for cause in files:
        with pytest.raises(Unreadable, match=f": .*{cause}|zip.* .*{cause}"):
            found[cause].read()


def test_names_in_a_zip_from_macos(tmp_path):
    (tmp_path / "class.zip").write_bytes(
        zipped({"ZoXX.ipynb": ADA, "bob.ipynb": BOB}).replace(b"ZoXX", "Zoë".encode())
    )
    assert authors(tmp_path / "class.zip") == {"Zoë": "ada", "bob": "bob"}


def test_results_roster_and_data_are_nobodys_work(tmp_path):
    files = {"ada.ipynb": ADA, "out/index.html": "", "who.txt": "id\nada", "x.npy": ""}
    folder = put(tmp_path / "class", files)
    (folder / "empty").mkdir()
    result = intake(folder, ignore=[folder / "out"], roster=folder / "who.txt")
    assert [(s.student.id, bool(s.read)) for s in result.submissions] == [
        ("ada", True),
        ("empty", False),
    ]
    assert "x.npy" in result.notices[0]


def test_one_zip_is_read_from_many_threads(tmp_path):
    found = by_id(put(tmp_path / "class.zip", {f"{n}.ipynb": answer(f"{n}") for n in range(200)}))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(author, found.values())) == list(found)


def test_wrong_calls(tmp_path):
    with pytest.raises(GraderError, match="does not exist"):
        intake(tmp_path / "absent")
    with pytest.raises(GraderError, match="No submission"):
        intake(tmp_path)
    (tmp_path / "cut.zip").write_bytes(zipped({"a.ipynb": ADA})[:50])
    with pytest.raises(GraderError, match="Download it again"):
        intake(tmp_path / "cut.zip")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), max_size=6))
def test_a_damaged_zip_gives_work_or_a_clean_refusal(changes):
    data = bytearray(zipped({"a/x.ipynb": ADA, "a/é.py": "x", "in.zip": zipped({"y.ipynb": BOB})}))
    for position, value in changes:
        data[position % len(data)] = value
    entry = entries.Entry(("own.zip",), "file", len(data), lambda _: bytes(data))
    read, _ = choose_work([entry], wanted_for("line-fit", read_notebook(STARTER)))
    try:
        assert read().notebook in (ADA, BOB)
    except Unreadable as error:
        assert any(word in str(error) for word in ("zip", "No notebook"))
