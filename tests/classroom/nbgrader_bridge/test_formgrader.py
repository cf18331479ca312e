"""Formgrader's buttons, through the API that they call."""

import os
import sys

import pytest
from nbgrader.apps import NbGraderAPI

from grader.classroom.authoring.build import build
from grader.classroom.config import load_config
from grader.classroom.reports.feedback import page_of, write_feedback
from tests.classroom.classes import edit_source, grade_all, hand_in, recorded
from tests.classroom.sample import mark_by_hand
from tests.runner.sample import CONFINED, FULL, HIDDEN_TEST, LESSON, linux_only, solved
from tests.study.sample import contents

with_exchange = pytest.mark.skipif(sys.platform == "win32", reason="nbgrader has none on Windows")


def formgrader(course):
    config = load_config(course)
    config.Grading.unconfined = not CONFINED
    return NbGraderAPI(config=config)


def said(reply):
    return " ".join(reply["log"].split())


def test_generate_builds_what_layers_build_does(course):
    build(course)
    built = contents(course / "lessons")
    (course / "lessons" / LESSON / "exercises.py").unlink()
    reply = formgrader(course).generate_assignment(LESSON)
    assert reply["success"] and "the solution earns 15 points" in reply["log"]
    assert contents(course / "lessons") == built


@pytest.mark.parametrize(
    "file, old, new, cause",
    [
        (f"{LESSON}.ipynb", "Why?", r"### BEGIN SOLUTION\n### END SOLUTION", "non-solution cell"),
        (f"{LESSON}.ipynb", "return x / 2", "return x / 3", "the solution earns 0 of 8"),
        ("exercises.py", "double =", "# BEGIN MARK SCHEME\ndouble =", "would go to students"),
    ],
)
def test_a_failed_generate_changes_nothing(course, file, old, new, cause):
    before = contents(course / "lessons")
    edit_source(course, old, new, file)
    reply = formgrader(course).generate_assignment(LESSON)
    assert not reply["success"] and cause in said(reply) and not reply["error"]
    assert contents(course / "lessons") == before


@linux_only
def test_without_confinement_autograde_names_the_setting(course, tmp_path, monkeypatch):
    build(course)
    hand_in(course, "ann", solved())
    (tmp_path / "pyseccomp.py").write_text("raise RuntimeError('Unable to find libseccomp')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    api = formgrader(course)
    api.config.Grading.sandbox = "landlock"
    log = said(api.autograde(LESSON, "ann"))
    assert "libseccomp" in log and "connect to, set c.Grading.unconfined = True" in log
    assert "--unconfined" not in log


@with_exchange
def test_release_hands_out_only_a_current_lesson_with_nothing_private(course):
    api = formgrader(course)
    assert api.exchange_is_functional and not (course / "exchange").exists()
    build(course)
    built = contents(course / "lessons")

    (notes := course / "lessons" / LESSON / "notes.md").write_text("=== BEGIN MARK SCHEME ===")
    assert "notes.md would go to students" in said(api.release_assignment(LESSON))
    notes.rename(notes.with_name(".notes.md.swp"))
    edit_source(course, "Recap", "Summary")
    assert "Changed since it was built" in said(api.release_assignment(LESSON))
    assert contents(course / "exchange") == {}

    edit_source(course, "Summary", "Recap")
    assert api.release_assignment(LESSON)["success"]
    assert contents(course / "exchange" / "lean-layers" / "outbound") == built
    assert api.get_released_assignments() == {LESSON}


def test_autograde_grades_one_student(course):
    for student in "ab":
        hand_in(course, student, solved(), "renamed.ipynb")
    assert formgrader(course).autograde(LESSON, "a")["success"]
    assert recorded(course) == {"a": FULL}


@pytest.mark.parametrize("student", [None, "ibis"])
def test_generate_feedback_writes_the_pages_of_layers_feedback(graded, student):
    write_feedback(graded, LESSON)
    pages = contents(graded / "feedback")
    page_of(graded, LESSON, "ibis").unlink()
    assert formgrader(graded).generate_feedback(LESSON, student)["success"]
    assert contents(graded / "feedback") == pages


@with_exchange
def test_release_feedback_gives_current_pages_and_names_who_gets_none(course):
    for student in ("by-exchange", "by-mail", "other"):
        hand_in(course, student, solved().write("why", "Because."))
        if student != "by-mail":
            hand_in(course, student, student.encode(), "submission_secret.txt")
    grade_all(course)
    write_feedback(course, LESSON)
    assert "through your LMS" in formgrader(course).release_feedback(LESSON)["log"]

    (course / "exchange").mkdir()
    page_of(course, LESSON, "by-exchange").write_text(HIDDEN_TEST)
    mark_by_hand(course, "by-exchange", "why", 2, "Well put.")
    assert formgrader(course).release_feedback(LESSON, "by-exchange")["success"]
    [page] = contents(course / "exchange").values()
    assert b"Well put." in page and b"half(7)" not in page

    reply = formgrader(course).release_feedback(LESSON)
    assert reply["success"] and "by-mail" in reply["log"]
    assert len(contents(course / "exchange")) == 2
    assert not formgrader(course).release_feedback(LESSON, "by-mail")["success"]
