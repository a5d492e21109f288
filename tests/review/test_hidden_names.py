"""However a name is typed, it is hidden, and ordinary words are not. All names are synthetic."""

import unicodedata

import pytest
from reviewer import Reviewer, text_of
from synthetic_reports import report, store

from grader.web.marking.anonymous import HiddenComments, anonymous


def shown(name, text):
    return anonymous(report("s1", name=name, written=text), str).questions[-1].answer


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("José Núñez", "By Jose Nunez.", "By #."),
        ("Jose Nunez", "By José, or NÚÑEZ.", "By #, or #."),
        ("Jörg Müller", "Mueller, Muller, mueller, JOERG", "#, #, #, #"),
        ("Jan Mueller", "Grüße, Müller", "Grüße, #"),
        ("Jörg Müller", unicodedata.normalize("NFD", "Müller, José"), "#, Jose\u0301"),
        (unicodedata.normalize("NFD", "Zoë Weiß"), "Zoë WEISS", "#"),
        ("Łukasz Søby", "Lukasz, Soeby", "#, #"),
        ("Иван Петров", "Ivan и Петров", "# и #"),
        ("王小明", "我是王小明，小明的答案。Wang Xiaoming", "我是#，#的答案。#"),
        ("Ada Quill", "这是Ada Quill的答案，Quill写的", "这是#的答案，#写的"),
        ("方 伟", "方伟认为方差很大", "#认为方差很大"),
        ("김민수", "김민수입니다", "#입니다"),
        ("Zoe Brown", "open('brown_data.csv'), zbrownhw3.py", "open('#_data.csv'), z#hw3.py"),
        ("Zoe Brown", "HW3ZoeBrown, myBrownModel, hw3_zoe.png", "HW3#, my#Model, hw3_#.png"),
        ("Jörg Müller", "hw3mueller.ipynb", "hw3#.ipynb"),
        ("Max Brown", "np.max(x), max.item(), brown bars, Maximum, maxima.csv", None),
        ("Li Lê", "le = Lightning(); 力 is linear", None),
    ],
)
def test_what_is_hidden_in_a_students_work(name, text, expected):
    assert shown(name, text).replace("[hidden]", "#") == (expected or text)


def test_a_name_in_a_comment_comes_back_as_it_was_typed():
    comment = "Gut, Herr Mueller. 谢谢Jörg！"
    comments = HiddenComments([report(name="Jörg Müller")], [comment])
    assert comments.hide(comment) == "Gut, Herr [hidden 1]. 谢谢[hidden 2]！"
    assert comments.restore(comments.hide(comment)) == comment


def test_an_error_shows_no_name_and_its_link_keeps_them_hidden(tmp_path):
    store(tmp_path, report("quill"))
    person = Reviewer(tmp_path)
    assert 'href="./?names=hidden"' in person.get("mark", "nobody", names="hidden").text
    person.site.book.trouble = "Cannot write out/feedback/quill.html: it is open."
    page = person.get(names="hidden")
    assert "it is open" in text_of(page, "[role=alert]") and "quill" not in page.text
