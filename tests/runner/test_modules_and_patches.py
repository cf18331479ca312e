"""Answers that no statement names: those in a file that a cell writes, and patched classes."""

from base64 import b64encode

import pytest

from grader.notebooks import read_notebook
from grader.runner import Job, score_all
from tests.runner.sample import (
    CONFINED,
    FULL,
    RIGHT,
    blank,
    layer,
    lesson_of,
    scores,
    solved,
    without,
)

# These two are of one length, so that Python's bytecode cache cannot tell them apart.
GOOD, BAD = (f"from leanlib import nn\n{layer('Square', f'return x * {by}')}" for by in "x3")
IMPORT = "from mine import Square"
STUB = blank()["square-answer"]["source"]
FORWARD = "def forward(self, x): return x * x"
LOOP = "for cls in (Other, Square):\n    cls.forward = forward"
PATCH = "def patch(cls): cls.forward = forward"


def written(code, file="mine.py"):
    return f"%%writefile {file}\n{code}"


def around(above, below=()):
    """The stub is left as it was, with these cells above and below its test."""
    return solved().write("square-answer", STUB).above("square", *above).below("square", *below)


def patched(*cells):
    return around([], ["class Other: pass", FORWARD, *cells])


def powers(*cells):
    answer = f"import power\n{layer('Square', 'return x ** power.N')}"
    return around(
        [written("N = 3", "power.py"), written(f"from leanlib import nn\n{answer}"), *cells]
    )


RIGHT_WORK = {
    "draft, then right": around([written(BAD), IMPORT, written(GOOD), IMPORT]),
    "draft, then right below the test": around([written(BAD), IMPORT], [written(GOOD)]),
    "right, then a draft": around([written(GOOD), written(BAD), IMPORT]),
    "right, then a draft, both below": around([], [written(GOOD), written(BAD), IMPORT]),
    "written below its import": around([IMPORT], [written(GOOD), written(BAD)]),
    "imported whole": around(
        [written(BAD), "import mine as m\nSquare = m.Square"], [written(GOOD)]
    ),
    "with a star": around([written(BAD), "from mine import *"], [written(GOOD)]),
    "run": around([written(GOOD), written(BAD), "%run mine.py"]),
    "in two parts": around(
        [written(GOOD.partition("\n")[0]), written(f"\n{RIGHT['square']}", "-a mine.py")],
        [written(BAD), IMPORT],
    ),
    "spelled otherwise": around(
        [written(BAD, "./mine.py"), IMPORT], [f"\n%%file 'mine.py'\n{GOOD}"]
    ),
    "in a package": around(
        ["import os; os.mkdir('own')", written(BAD, "own/mine.py"), "from own import mine"],
        [written(GOOD, "own/mine.py"), "Square = mine.Square"],
    ),
    "a module's module": powers(IMPORT, written("N = 2", "power.py")),
    "a module's setting": powers().below("square", IMPORT, "import power\npower.N = 2"),
    "a module's class patched": around([written(BAD), IMPORT], [FORWARD, PATCH, "patch(Square)"]),
    "a module's class patched, then hidden": around(
        [written(BAD), IMPORT, FORWARD, "Square.forward = forward", STUB]
    ),
    "a module's class spoilt": around([written(GOOD), IMPORT, "Square.forward = None"]),
    "handed in beside a draft": around([written(BAD), IMPORT]),
    "in a loop": patched(LOOP),
    "in a loop, then spoilt in one": patched(LOOP, LOOP.replace("= forward", "= None")),
    "in a loop, then hidden": around(["class Other: pass", FORWARD, LOOP, STUB]),
    "in a loop over a list": patched(
        "both = [Other]", "both.append(Square)", LOOP.replace("(Other, Square)", "both")
    ),
    "in a loop over pairs": patched("for c, f in {Square: forward}.items(): c.forward = f"),
    "with setattr in a loop": patched("for c in [Square]: setattr(c, 'forward', forward)"),
    "in a comprehension": patched("[setattr(c, 'forward', forward) for c in [Square]]"),
    "by an alias": patched("c = Square; c.forward = forward"),
    "by an alias of an alias": patched("b = Square", "c = b", "c.forward = forward"),
    "by an alias used twice": patched("c = Square; c.forward = forward")
    .write("fourth-answer", layer("Fourth", "return x"))
    .below("fourth", "c = Fourth; c.forward = lambda _, x: Square()(Square()(x))"),
    "by a function": patched(PATCH, "patch(Square)"),
    "by a function in a loop": patched(PATCH, "for c in (Other, Square): patch(c)"),
    "by a function that names it": patched("def mend(): Square.forward = forward", "mend()"),
    "by a decorator": patched(
        "def method_of(cls): return lambda f: setattr(cls, f.__name__, f)",
        f"@method_of(Square)\n{FORWARD}",
    ),
}
WRONG_SQUARE = {
    "two drafts": around([written(BAD), IMPORT], [written(BAD + " + 1"), IMPORT]),
    "right, in a module never imported": around([written(BAD), IMPORT, written(GOOD, "other.py")]),
    "right, and nothing imported": around([written(GOOD)]),
    "another class in the loop": patched(LOOP.replace(", Square", ",")),
    "the alias moved on": patched("c = Square", "c = Other", "c.forward = forward"),
    "an instance patched": patched("for c in [Square()]: c.forward = lambda x: x * x"),
    "a function never called": patched("def mend(): Square.forward = forward"),
}


@pytest.fixture(scope="module")
def results(course, sandbox):
    lesson, beside = lesson_of(course), {"mine.py": b64encode(GOOD.encode()).decode()}
    jobs = [
        Job(lesson, read_notebook(work.encode()), beside if "beside" in case else {}, name=case)
        for case, work in (RIGHT_WORK | WRONG_SQUARE).items()
    ]
    scored = score_all(jobs, confined=CONFINED or bool(sandbox), sandbox=sandbox, workers=1)
    return {job.name: result for job, result in scored}


@pytest.mark.parametrize("case", RIGHT_WORK)
def test_right_work_keeps_every_point(results, case):
    assert scores(results[case]) == FULL
    assert not results[case].flags


@pytest.mark.parametrize("case", WRONG_SQUARE)
def test_code_that_never_reaches_the_answer_earns_nothing(results, case):
    assert scores(results[case]) == without("square")


def test_a_stub_is_answered_by_a_patch_that_reaches_it(results):
    assert "square-answer" not in results["in a loop"].unanswered
    assert "square-answer" in results["an instance patched"].unanswered


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("draft, then right below the test", "`%%writefile mine.py` (the cell 1 below it)"),
        ("handed in beside a draft", "mine.py as it was handed in"),
    ],
)
def test_the_version_that_counted_is_named(results, case, words):
    (repair,) = results[case].repairs
    assert words in repair
