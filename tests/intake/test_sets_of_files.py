"""Finding each of an assignment's several files in what students hand in."""

import package_course as course
import pytest

from grader.authoring.packaging import zipped
from grader.errors import Unreadable
from grader.files import write_files
from grader.intake import gather, wanted_for
from grader.model.assignment import load_assignment
from grader.notebook.file_set import files_of, write_file

WORK = course.files()
OWN = {name: content for name, content in WORK.items() if "__init__" not in name}
OTHER = course.files({2: "return 0", 4: "largest = 0"})
RENAMED = {
    "b.ipynb": WORK["first.ipynb"],
    "a.ipynb": WORK["second.ipynb"],
    "x.py": WORK["tools/centre.py"],
    "y.py": WORK["tools/apply.py"],
}


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return load_assignment(course.make_course(tmp_path_factory.mktemp("course")), "stats")


@pytest.fixture
def find(assignment, tmp_path):
    def submissions(files, paths="."):
        write_files(tmp_path / "in", files)
        wanted = wanted_for("stats", assignment.starter, assignment.data)
        named = [tmp_path / "in"] if paths == "." else sorted((tmp_path / "in").glob(paths))
        return {each.student.id: each for each in gather(named, wanted).submissions}

    return submissions


def below(folder, files):
    return {f"{folder}{name}": content for name, content in files.items()}


def canvas(who, files):
    named = enumerate(files.items(), 88100)
    return {f"{who}_{n}_{name.rpartition('/')[2]}": content for n, (name, content) in named}


@pytest.mark.parametrize("files", [WORK, RENAMED], ids=["named", "renamed"])
@pytest.mark.parametrize("top", ["", "stats/", "my work/"])
@pytest.mark.parametrize("paths", [".", "*"])
@pytest.mark.parametrize("packed", [True, False])
def test_a_zip_or_folder_for_each_student(find, files, top, paths, packed):
    own = below(top, files)
    both = {"ada.zip": zipped(own), "bo.zip": zipped(own)}
    found = find(both if packed else below("ada/", own) | below("bo/", own), paths)
    assert found.keys() == {"ada", "bo"}
    assert all((each.read().files, each.concerns) == (OWN, ()) for each in found.values())


@pytest.mark.parametrize("files", [WORK, RENAMED], ids=["named", "renamed"])
@pytest.mark.parametrize("layout", ["zip", "zip with a top", "folder", "class", "each file"])
def test_one_student_alone(find, files, layout):
    packed = {"ada.zip": zipped(below("work/" * ("top" in layout), files))}
    paths = {"class": ".", "each file": "ada/*"}.get(layout, "*")
    found = find(packed if "zip" in layout else below("ada/", files), paths)
    assert {name: each.read().files for name, each in found.items()} == {"ada": OWN}


def test_students_with_different_files_missing_stay_apart(find):
    found = find({"ada/first.ipynb": WORK["first.ipynb"], "bo/second.ipynb": WORK["second.ipynb"]})
    assert {name: list(each.read().files) for name, each in found.items()} == {
        "ada": ["first.ipynb"],
        "bo": ["second.ipynb"],
    }


def test_a_stray_file_does_not_make_one_student_of_a_class(find):
    stray = {"first.ipynb": WORK["first.ipynb"], "ada.zip": zipped(WORK)}
    assert find(stray | below("bo/", WORK)).keys() == {"ada", "bo", "first"}


def test_loose_files_from_an_lms(find):
    found = find(canvas("ada_4021", WORK) | canvas("bo_4022", RENAMED))
    assert [each.read().files for each in found.values()] == [OWN, OWN]


def test_files_that_came_one_attempt_at_a_time(find):
    first = below("1234-5678 - Ada Quill - Feb 3, 2031 405 PM/", OTHER)
    again = {name: WORK[name] for name in ("first.ipynb", "tools/centre.py")}
    (found,) = find(first | below("1234-5678 - Ada Quill - Feb 4, 2031 405 PM/", again)).values()
    assert (found.read().files, found.concerns) == (OWN, ())


def test_a_notebook_of_a_set_is_known_whatever_its_suffix(find):
    files = {name.replace(".ipynb", ".json"): content for name, content in WORK.items()}
    found = find({"ada.zip": zipped(files)})["ada"]
    assert (found.read().files, found.concerns) == (OWN, ())


def test_content_counts_for_more_than_a_name(find):
    swapped = {"first.ipynb": WORK["second.ipynb"], "second.ipynb": WORK["first.ipynb"]}
    assert find({"ada.zip": zipped(WORK | swapped)})["ada"].read().files == OWN


def test_starters_scratch_work_tests_and_old_modules_are_passed_over(find, assignment):
    starters = {name: write_file(name, each) for name, each in files_of(assignment.starter).items()}
    extras = {
        "scratch.ipynb": course.notebook("print(1)"),
        "checks/test_public.py": course.CHECKS.encode(),
        "tools/centre_old.py": OTHER["tools/centre.py"],
    }
    found = find({"ada.zip": zipped(WORK | below("original/", starters) | extras)})["ada"]
    assert (found.read().files, found.concerns) == (OWN, ())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"first (1).ipynb": OTHER["first.ipynb"]}, "More than one file could be `first.ipynb`"),
        ({"tools/centre (1).py": OTHER["tools/centre.py"]}, "could be `tools/centre.py`"),
        ({"first.ipynb": b"{"}, "first.ipynb: The notebook is cut short"),
        ({"first.ipynb": None, "first.pdf": b"%PDF"}, "may be in ada.zip/first.pdf"),
        (
            {"first.ipynb": None, "new.ipynb": course.notebook("x = 1")},
            "may be in ada.zip/new.ipynb",
        ),
        ({"tools/apply.py": None, "mine.py": b"x = 1"}, "`tools/apply.py` was not found"),
    ],
)
def test_a_doubt_goes_to_a_person(find, change, words):
    files = {name: content for name, content in (WORK | change).items() if content}
    found = find({"ada.zip": zipped(files)})["ada"]
    assert words in " ".join(each.reason for each in found.concerns)
    assert found.read().files["second.ipynb"] == WORK["second.ipynb"]


def test_none_of_the_files_is_unreadable(find):
    found = find({"ada.zip": zipped({"report.pdf": b"%PDF"}), "bo.zip": zipped(WORK)})
    with pytest.raises(
        Unreadable, match=r"only ada\.zip/report\.pdf \(a PDF\)\. Hand in tools/centre"
    ):
        found["ada"].read()
