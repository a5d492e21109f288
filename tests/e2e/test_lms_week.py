"""From a synthetic download of a class to an upload, through the real commands."""

import random
import subprocess
import sys
import unicodedata
import zipfile
from dataclasses import dataclass
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from reviewer import form_tokens
from synthetic_downloads import (
    CANVAS_HEADER,
    WORKSHEET_HEADER,
    put,
    read_table,
    worksheet_row,
    write_table,
    zipped,
)
from tiny_course import answer, grader, grades, make_course

from grader.web.marking.queues import alias

FIRST = ("Ada", "José", "Zoë", "雷", "Ольга", "Mary-Ann", "Nguyễn Văn")
LAST = ("Quill", "Núñez", "O'Roe", "李", "van der Wít", "Öztürk")
WRONG = {1: "centred = values", 2: "def spread(numbers):\n    return 0", 3: "print(-1)"}
SCORES = {(): 5, (3,): 4, (2,): 3, (2, 3): 2, (1, 2, 3): 0}
SIZE, ALONE = 52, 40
DEADLINE = """
[deadline]
due = 2031-02-03 23:59:00
timezone = "Europe/Berlin"
percent_per_day = 10
"""


@dataclass
class Person:
    number: int
    first: str
    last: str
    kind: str
    wrong: tuple
    group: str = ""

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def score(self):
        return SCORES[self.wrong]

    def work(self):
        """A notebook that says whose it is, and so is unlike every other."""
        signature = f"# by {self.group or self.number}."
        return answer({region: WRONG[region] for region in self.wrong}, after=[signature])


def synthetic_class():
    """Names repeat, so only an id can put a mark on the right student."""
    chance = random.Random(8)
    kinds = ["plain"] * 6 + ["late", "repeated", "zipped", "missing"]
    people = [
        Person(
            1000 + n,
            chance.choice(FIRST),
            chance.choice(LAST),
            kinds[n % 10],
            chance.choice(list(SCORES)),
        )
        for n in range(SIZE)
    ]
    people[0].kind = "pdf"
    for n, person in enumerate(people[ALONE:]):
        person.group, person.kind = f"Équipe {n // 3}", "member" if n % 3 else "leader"
        person.wrong = people[ALONE + n - n % 3].wrong
    return people


def files_of(person):
    if person.kind in ("missing", "member"):
        return {}
    if person.kind == "pdf":
        return {"tiny.pdf": b"%PDF-1.7"}
    if person.kind == "zipped":
        checkpoint = "a/.ipynb_checkpoints/tiny-checkpoint.ipynb"
        return {"work.zip": zipped({"a/tiny.ipynb": person.work(), checkpoint: answer()})}
    return {"Übung_1 tiny.ipynb": person.work()}


def quick_course(folder, **options):
    """Without a hidden draw, which would double the runs and decide no mark here."""
    (make_course(folder, **options) / "data/tiny/draw.py").unlink()


def succeeds(*arguments, cwd):
    done = grader(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_canvas(tmp_path):
    people, files = synthetic_class(), {}
    for person in people:
        label = "".join(filter(str.isalnum, person.group or person.last + person.first)).lower()
        start = f"{label}{'_LATE' * (person.kind == 'late')}_{person.number}"
        if person.kind == "repeated":
            files[f"{start}_9{person.number}_tiny.ipynb"] = answer({3: "print('draft')"})
            files[f"{start}_10{person.number}_tiny-1.ipynb"] = person.work()
        else:
            files |= {f"{start}_9{person.number}_{n}": data for n, data in files_of(person).items()}
    put(tmp_path / "submissions.zip", files)
    who = [[f"{p.last}, {p.first}", p.number, f"00{p.number}", f"u{p.number}", "A"] for p in people]
    groups = ["name", "canvas_user_id", "user_id", "login_id", "sections", "group_name"]
    write_table(
        tmp_path / "groups.csv",
        [groups, *([*row, p.group] for row, p in zip(who, people, strict=True))],
    )
    head = [
        [*CANVAS_HEADER, "Quiz (1)", "Tiny (55)", "Current Score"],
        ["    Points Possible", "", "", "", "", "3,00", "5,00", "(read only)"],
    ]
    rows = [*head, *([*row, "2,00", "1,00", "50"] for row in who)]
    write_table(tmp_path / "book.csv", rows, "utf-8-sig", delimiter=";")
    quick_course(tmp_path)

    summary = succeeds(
        *["grade", "tiny", "submissions.zip", "--roster", "groups.csv", "--out", "out"],
        cwd=tmp_path,
    )
    said = succeeds(
        *["export", "out", "--to", "canvas", "--roster", "book.csv", "-o", "up.csv"], cwd=tmp_path
    )

    header, *rows = read_table(tmp_path / "up.csv")
    assert header == [*CANVAS_HEADER, "Tiny (55)"]
    assert sorted((int(row[1]), row[2], float(row[5])) for row in rows) == [
        (p.number, f"00{p.number}", p.score) for p in people if p.kind not in ("missing", "pdf")
    ]
    assert "52 students: 47 graded, 1 unreadable, 4 missing" in summary
    assert "nothing was handed in (4)" in said and "unreadable (1)" in said


def test_moodle(tmp_path):
    people, files, folders, sheet = synthetic_class(), {}, {}, [WORKSHEET_HEADER]
    for person in people:
        # A group's number is also some participant's. macOS decomposes the accents.
        number = 2000 + ALONE + SIZE - 1 - person.number if person.group else person.number
        label = unicodedata.normalize("NFD", person.group or person.name).replace("'", "")
        folder = f"{label}_{number}_assignsubmission_file"
        files.update({f"{folder}/{n}": data for n, data in files_of(person).items()})
        if person.kind == "repeated":
            files[f"{folder}/Übung_1 tiny (1).ipynb"] = person.work()
        if files_of(person):
            folders[number] = person
        day = "Wednesday, 5" if person.kind == "late" else "Monday, 3"
        time = "-" if person.kind == "missing" else f"{day} February 2031, 11:59 AM"
        sheet.append(worksheet_row(person.number, person.name, group=person.group, time=time))
    put(tmp_path / "ML-Tiny-77.zip", files)
    write_table(tmp_path / "sheet.csv", sheet, "utf-8-sig")
    quick_course(tmp_path, settings=DEADLINE + '[deadline.extensions]\n"s1006@example.edu" = 2')

    roster = ("--roster", "sheet.csv")
    succeeds("grade", "tiny", "ML-Tiny-77.zip", *roster, "--out", "out", cwd=tmp_path)
    succeeds("export", "out", "--to", "moodle", *roster, "-o", "up.csv", cwd=tmp_path)

    assert sorted((row[0], float(row[2])) for row in read_table(tmp_path / "up.csv")[1:]) == [
        (
            f"Participant {p.number}",
            p.score * (16 if p.kind == "late" and p.number != 1006 else 20),
        )
        for p in people
        if p.kind not in ("missing", "pdf")
    ]
    succeeds("export", "out", "--to", "moodle-feedback", "-o", "pages.zip", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "pages.zip") as archive:
        pages = {int(name.split("_")[1]): archive.read(name) for name in archive.namelist()}
    assert pages.keys() == folders.keys()
    for number, person in folders.items():
        expected = "a PDF" if person.kind == "pdf" else f"# by {person.group or number}."
        assert expected in pages[number].decode()


def test_a_persons_mark_survives_a_regrade_and_reaches_the_upload(tmp_path):
    course = make_course(tmp_path, written=True)
    work = {f"{who}_{n}_10{n}_a.ipynb": answer(written=True) for n, who in ((1, "ada"), (2, "bo"))}
    put(tmp_path / "in", work)
    grade = ("grade", "tiny", "in", "--out", "out")
    export = ("export", "out", "--to", "canvas", "-o", "up.csv")
    succeeds(*grade, cwd=course)
    assert "waiting for review (2)" in grader(*export, cwd=course).stderr

    command = [sys.executable, "-m", "grader", "review", "out"]
    with subprocess.Popen(command, cwd=course, stdout=subprocess.PIPE, text=True) as server:
        try:
            home, web = server.stdout.readline().strip(), build_opener(ProxyHandler({}))
            for student in ("ada_1", "bo_2"):
                address = f"{home}mark?question=q4&student={alias(student)}"
                with web.open(address) as page:
                    form = {"action": "mark", "score": "2,5", "comment": "Say which shapes."}
                    form["version"] = form_tokens(page.read().decode())["version"]
                web.open(address, urlencode(form).encode()).close()
        finally:
            server.kill()

    check = course / "autograder_tests/tiny/test_public.py"
    check.write_text(check.read_text().replace("points=1", "points=2"))
    put(tmp_path / "in", {"bo_2_103_a-1.ipynb": answer(after=["# again"], written=True)})
    succeeds(*grade, cwd=course)
    assert [(row["status"], row["score"]) for row in grades(course / "out").values()] == [
        ("graded", "8.5"),
        ("needs_review", "8.5"),
    ]
    assert "Say which shapes." in (course / "out/feedback/ada_1.html").read_text("utf-8")
    assert "waiting for review (1): bo_2" in succeeds(*export, cwd=course)
    assert [(row[1], row[5]) for row in read_table(course / "up.csv")[1:]] == [("1", "8.5")]
