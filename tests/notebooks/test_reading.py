"""Reading a file, and telling which lesson it is."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.course import packaged
from grader.errors import LayersError
from grader.notebooks import Cell, files_beside, load_lessons, read_notebook, recognise
from grader.notebooks.repair import repair
from tests.runner.sample import RIGHT, Notebook, blank, cell, lesson_of, linux_only, solved

LESSONS = load_lessons(packaged("lessons"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_makes_no_difference(encoding):
    notebook = solved().write("why", "Naïve: σ²")
    assert read_notebook(notebook.encode(encoding)) == read_notebook(notebook.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (solved().encode()[:900], "cut short or damaged, so it cannot be opened.$"),
        (b" \n", "is empty"),
        (b"%PDF-1.7 \xe2\xe3", "not a notebook"),
        (b"[1, 2]", "not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (Notebook([cell("")] * 2001).encode(), "2,000 cells"),
        (Notebook([cell("1" * 1_000_001)]).encode(), "characters of code"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(LayersError, match=cause):
        read_notebook(content)


KEYS = st.sampled_from(["source", "metadata", "nbgrader", "grade_id", "tags", "id", "attachments"])
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["square", "why", "code", "\0", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.permutations(solved().cells), st.integers(0, 17), st.lists(JUNK, min_size=1, max_size=3))
def test_any_wreck_is_repaired_into_the_lessons_tests_and_keeps_the_work(course, cells, lost, junk):
    lesson, kept = lesson_of(course), cells[lost:]
    repaired = repair(lesson, read_notebook(json.dumps({"cells": kept + junk}).encode()))
    assert [each for each in repaired.cells if each.is_test] == [
        each for each in lesson.cells if each.is_test
    ]
    work = {each["source"] for each in kept} & set(RIGHT.values())
    assert work <= {each.source for each in repaired.cells if not each.is_skipped}


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_each_lesson_is_told_from_the_others_with_or_without_metadata(lesson):
    bare = [Cell(each.kind, each.source) for each in lesson.cells]
    answers = [Cell("code", f"{each.source}\n# mine") for each in lesson.cells if each.is_answer]
    for cells in (lesson.cells, bare, bare[: len(bare) // 2], answers):
        assert recognise(cells, LESSONS) is lesson
    assert recognise(lesson.cells, [other for other in LESSONS if other is not lesson]) is None


def test_an_unrelated_notebook_is_no_lesson(course):
    unrelated = Notebook([blank()["setup"], cell("print('hello')")])
    assert recognise(read_notebook(unrelated.encode()), [lesson_of(course), *LESSONS]) is None


def test_a_lesson_holds_no_solution(course):
    text = repr(replace(lesson_of(course), files={}))
    assert "SOLUTION" not in text
    assert "return 2 * x" not in text


@linux_only
def test_helper_files_travel_but_links_do_not(tmp_path):
    notebook = solved().save(tmp_path / "work" / "mine.ipynb")
    (tmp_path / "work" / "helpers.py").write_text("")
    (tmp_path / "private.py").write_text("")
    (tmp_path / "work" / "link.py").symlink_to(tmp_path / "private.py")
    (tmp_path / "work" / "up").symlink_to(tmp_path)
    assert list(files_beside(notebook)) == ["helpers.py"]


def test_the_runner_loads_neither_nbgrader_nor_anything_of_unix_alone():
    code = "import sys, grader.runner.worker; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"nbgrader", "matplotlib", "pyseccomp", "py_landlock"} & set(loaded.stdout.split())
