"""Scoring for the learner's commands, which an instructor may point at a student's notebook."""

from pathlib import Path

from grader.errors import LayersError
from grader.runner import Job, Result, score_all
from grader.runner.sandbox.launch import CannotConfine

HANDED_IN = {"submitted", "autograded", "exchange"}


def score_notebooks(jobs: list[Job], place: Path) -> list[tuple[Job, Result]]:
    """Work that was handed in is always confined. One's own is, if that takes no download."""
    own = HANDED_IN.isdisjoint(part.casefold() for part in place.resolve().parts)
    try:
        return list(score_all(jobs, sandbox="landlock" if own else None))
    except CannotConfine as error:
        if own:
            return list(score_all(jobs, confined=False))
        reason = error.with_remedy("use layers grade --unconfined")
        raise LayersError(f"{place} is work that was handed in. {reason}") from None
