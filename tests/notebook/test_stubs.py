"""An untouched stub is not an answer, whatever an editor did to its white space."""

import re

import pytest

from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.file_set import align_files, joined, read_file

FUNCTION = '''\
def area(width, height):
    """Give the area.

    Both sides are in metres.
    """
    # TODO (Question 1)
    pass
    # /TODO (Question 1)
    return result
'''
CLASS = 'class Box:\n    """A box.\n\n    It has sides.\n    """\n\n' + re.sub(
    r"(?m)^(?=.)", "    ", FUNCTION
)
STUBS = {
    "function": ("", FUNCTION),
    "method": ("", CLASS),
    "written file": ("", f"%%writefile shapes.py\n{FUNCTION}"),
    "indented cell": ("", re.sub(r"(?m)^(?=.)", "    ", FUNCTION)),
    "module": ("shapes.py", CLASS),
}
EDITS = {
    "tabs": lambda text: text.replace("    ", "\t"),
    "two spaces": lambda text: text.replace("    ", "  "),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "line ends": lambda text: text.replace("\n", "\r\n"),
    "formatter": lambda text: re.sub(r'\.\n +"""', '."""', text).replace(", height", ",height"),
    "blank lines": lambda text: text.replace("pass\n", "pass\n\n\n") + "\n\n",
}


def steps_of(file, stub, text):
    def notebook(source):
        if file:
            return joined({file: read_file(file, source.encode())})
        return read_notebook(write_notebook(Notebook((Cell("code", source),))))

    (span,) = align_files(notebook(text), notebook(stub)).spans
    return span.steps


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("kind", STUBS)
def test_a_stub_stays_a_stub_and_an_answer_an_answer(kind, edit):
    file, stub = STUBS[kind]
    text = EDITS[edit](stub)
    assert text != stub and not steps_of(file, stub, text)
    assert steps_of(file, stub, text.replace("pass", "result = width * height"))


def test_a_formatted_placeholder_is_no_written_answer():
    stub = "<!-- TODO (Question 1) -->\n\n*Write your answer here.*\n\n<!-- /TODO (Question 1) -->"
    own, starter = (Notebook((Cell("markdown", text),)) for text in (stub.replace("*", "_"), stub))
    assert align_files(own, starter).spans[0].text == ""
