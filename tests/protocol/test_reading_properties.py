"""Whatever they are given, the readers give an answer or a clean refusal."""

import contextlib
import io
import json
import struct
from typing import Any

import msgspec
import nbformat
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.errors import GraderError, Unreadable
from grader.model.output import Output
from grader.notebook import file as limits
from grader.notebook.alignment import align
from grader.notebook.file import Cell, Notebook, read_notebook, write_notebook
from grader.notebook.regions import fill, find_regions, starter_of
from grader.protocol import wire
from grader.protocol.messages import Done, Failure, FitLog, Reply, Shown, Use

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)


def damaged(originals):
    """One of these with a few spans overwritten, dropped or cut off."""

    def damage(content, edits):
        for at, length, new in edits:
            at %= len(content) + 1
            content = content[:at] + new + content[at + length :]
        return content

    edit = st.tuples(st.integers(0, 999), st.sampled_from([0, 1, 1, 4, 999]), st.binary(max_size=2))
    return st.builds(damage, st.sampled_from(originals), st.lists(edit, min_size=1, max_size=3))


def trees(leaves, keys):
    def grow(inner):
        return st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4)

    return st.recursive(leaves, grow, max_leaves=12)


def frame(head, body=b""):
    return struct.pack("<Q", len(head)) + head + body


LOG = FitLog(
    (Use("SVC", {"C": 1.0}),),
    np.arange(2, dtype=np.uint64),
    np.array([0, 2]),
    np.array([[0, 0, -1, -1]], np.int32),
)
FRAMES = [
    wire.encode(Done(Failure("E", "m", 1, 2), {"x": np.arange(3, dtype=np.uint8)}, fits=(LOG,))),
    wire.encode(Shown(Output("display", "text", {"text/html": "<b>"}))),
    wire.encode(["dict", ["a"], [np.eye(2), np.zeros((0, 3)), 1.5, None]]),
]
NUMBERS = st.integers(-(2**63), 2**64 - 1)
ARRAYS = arrays.arrays(
    st.sampled_from("?bHiqQefdD").map(np.dtype),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)


@seeded
@given(trees(st.none() | NUMBERS | st.floats() | st.text() | st.binary() | ARRAYS, st.text()))
def test_plain_data_crosses_the_wire_unchanged(value):
    sent = wire.encode(value)
    received = wire.decode(sent, Any)
    np.testing.assert_equal(received, value)
    assert wire.encode(received) == sent


@seeded
@given(damaged(FRAMES) | st.binary().map(frame) | st.binary(), st.sampled_from([Reply, Any]))
def test_a_damaged_frame_is_read_or_refused(content, kind):
    with contextlib.suppress(wire.WireError):
        message = wire.decode(content, kind)
        assert kind is Any or isinstance(message, Reply)


@seeded
@given(
    st.sampled_from(["<f8", "|u1", "|b1", ">f8", "|O", "<U9", "|V8", "f8,f8", ""]),
    st.lists(st.integers(-1, 4) | NUMBERS, max_size=3),
    st.just(0) | NUMBERS,
    st.integers(1, 3),
)
def test_arrays_never_hold_more_than_their_frame_or_anything_but_numbers(dtype, shape, at, copies):
    array = msgspec.msgpack.Ext(1, msgspec.msgpack.encode((dtype, shape, at)))
    with contextlib.suppress(wire.WireError):
        found = wire.decode(frame(msgspec.msgpack.encode([array] * copies), bytes(64)), Any)
        assert sum(each.nbytes for each in found) <= 64
        assert all(each.dtype.kind in "buf" and list(each.shape) == shape for each in found)


@pytest.mark.parametrize(
    "head",
    [
        b"\x91" * 100_000 + b"\x00",
        b"\x81\x00" * 100_000 + b"\x00",
        b"\xdd\xff\xff\xff\xff",
        b"\xdf\xff\xff\xff\xff",
        b"\xdb\xff\xff\xff\xff",
        b"\xa1\xff",
        b"\x81\x80\x00",
        msgspec.msgpack.encode(bytes(wire.MAX_HEAD)),
    ],
    ids=["lists", "maps", "long list", "long map", "long text", "bad text", "map as key", "large"],
)
def test_a_deep_or_boastful_frame_is_refused(head):
    with pytest.raises(wire.WireError):
        wire.decode(frame(head), Any)


@pytest.mark.parametrize("bounds", [[], [1, 2], [0, 2, 0, 2], [[0, 2]], [0.0, 2.0], [0]])
def test_a_record_of_fits_cannot_claim_more_arrays_than_it_sends(bounds):
    told = {**msgspec.structs.asdict(LOG), "bounds": np.array(bounds)}
    assert wire.decode(wire.encode(LOG), FitLog).fingerprints(0).tolist() == [0, 1]
    with pytest.raises(wire.WireError):
        wire.decode(wire.encode(told), FitLog)


def test_a_frame_over_the_limit_is_refused_before_it_is_read():
    with pytest.raises(wire.WireError):
        wire.receive(io.BytesIO(struct.pack("<Q", wire.MAX_FRAME + 1)))
    with pytest.raises(EOFError):
        wire.receive(io.BytesIO(struct.pack("<Q", 9) + b"short"))


MARKERS = [
    *("# TODO (Question 1)", "# /TODO (Question 1)", "    # TODO (Question 2)", "# /TODO"),
    *("# /TODO (Question 2)", "#todo(question 1a)", "### BEGIN SOLUTION", "### END SOLUTION"),
    *("<!-- TODO (Question 3) -->", "<!-- /TODO (Question 3) -->", "# TODO (Question"),
]
CODE = [
    "",
    "x = 1",
    "def f():",
    "    return x",
    "%%time",
    "!ls",
    "'''",
    "y = (",
    ")",
    "else:",
    "\\",
]
KINDS = st.sampled_from(["code", "code", "markdown", "raw"])


def notebooks(pieces):
    cell = st.builds(Cell, KINDS, st.lists(pieces, max_size=7).map("\n".join))
    return st.lists(cell, max_size=4).map(lambda cells: Notebook(tuple(cells)))


ROUGH = notebooks(st.sampled_from(MARKERS) | st.sampled_from(CODE) | st.text(max_size=6))
REGIONS = st.builds(
    "{0}# TODO (Question {1})\n{0}{2}\n{0}# /TODO (Question {1})".format,
    st.sampled_from(["", "    "]),
    st.sampled_from(["1", "2", "2b"]),
    st.just("hidden = 42"),
)
WELL_MARKED = notebooks(REGIONS | st.sampled_from(CODE))


@seeded
@given(ROUGH)
def test_markers_give_regions_or_a_message_that_names_the_cell(notebook):
    try:
        regions = find_regions(notebook, "a.ipynb")
    except GraderError as error:
        assert str(error).startswith("a.ipynb, cell ")
    else:
        ends = [(each.cell, line) for each in regions for line in (each.opening, each.closing)]
        assert ends == sorted(set(ends))


@seeded
@given(WELL_MARKED)
def test_a_starter_keeps_every_region_and_none_of_the_answers(reference):
    starter, regions = starter_of(reference), find_regions(reference)
    assert len(regions) == sum(cell.source.count("hidden") for cell in reference.cells)
    assert not any("hidden" in cell.source for cell in starter.cells)
    filled = find_regions(fill(starter, dict(enumerate(each.body for each in regions))))
    assert [(r.number, r.body.strip()) for r in filled] == [(r.number, r.body) for r in regions]


@seeded
@given(ROUGH | WELL_MARKED, WELL_MARKED)
def test_any_notebook_lines_up_with_any_starter(notebook, reference):
    plan = align(notebook, starter_of(reference))
    assert len(plan.spans) == len(find_regions(reference))
    for step in plan.steps:
        lines = notebook.cells[step.cell - 1].source.split("\n")
        assert "\n".join(lines[step.offset :]).startswith(step.source)


SAMPLE = Notebook((Cell("markdown", "# Größe 数"), Cell("code", "import os\nx = 'é'\n")))
WORDS = st.sampled_from(
    [
        *("cells", "worksheets", "cell_type", "source", "input", "code", "markdown"),
        *("metadata", "kernelspec", "language", "R", "\ud800", "a\r\nb"),
    ]
)
JSON = trees(st.none() | st.booleans() | st.integers() | st.floats() | WORDS, WORDS)
CELLS = st.lists(st.fixed_dictionaries({"cell_type": WORDS | JSON, "source": JSON}), max_size=3)
DOCUMENTS = JSON | st.fixed_dictionaries({"cells": CELLS | JSON, "metadata": JSON})


@seeded
@given(damaged([write_notebook(SAMPLE)]) | DOCUMENTS.map(json.dumps).map(str.encode) | st.binary())
def test_any_file_is_a_notebook_or_unreadable(content):
    with contextlib.suppress(Unreadable):
        notebook = read_notebook(content)
        assert read_notebook(write_notebook(notebook)) == notebook


@seeded
@given(
    notebooks(st.text(st.characters(codec="utf-8", exclude_characters="\r"))),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    JSON,
)
def test_only_the_text_of_the_cells_counts(notebook, encoding, newline, junk):
    cells = [
        {"cell_type": cell.kind, "source": cell.source.replace("\n", newline)}
        | dict.fromkeys(["id", "metadata", "outputs", "execution_count"], junk)
        for cell in notebook.cells
    ]
    text = json.dumps({"cells": cells, "nbformat": junk}, indent=1).replace("\n", newline)
    assert read_notebook(text.encode(encoding)) == notebook


def test_what_we_write_is_valid_and_format_3_reads_the_same():
    written = nbformat.reads(write_notebook(SAMPLE).decode(), 4)
    nbformat.validate(written)
    old = read_notebook(nbformat.writes(written, 3).encode())
    assert [cell.kind for cell in old.cells] == ["markdown", "code"]
    assert old.cells[1] == SAMPLE.cells[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%PDF-1.7", "PDF"),
        (b"\xef\xbb\xbf<!DOCTYPE html>", "HTML"),
        (b"PK\x03\x04", "zip"),
        (write_notebook(SAMPLE)[:-40], "cut short"),
        (b"{\n<<<<<<< HEAD\n", "merge conflict"),
        (b"import numpy", "not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (b'{"name": 1}', "no cells"),
        (b'{"cells": [1]}', "Cell 1"),
        (b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "written in R"),
        (write_notebook(Notebook((Cell("code", ""),) * (limits.MAX_CELLS + 1))), "1,000 cells"),
        (write_notebook(Notebook((Cell("code", "x" * 500_001),))), "500,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(Unreadable, match=cause):
        read_notebook(content)
