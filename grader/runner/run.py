"""Run a notebook from the top, then give each test that fell short the notebook's other answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from grader.notebooks import Cell
from grader.runner.candidates import Candidate, Candidates
from grader.runner.job import Job
from grader.runner.marking import Mark, mark_test
from grader.runner.rehearsal import Checks
from grader.runner.sandbox.session import CannotGrade, Run, Session

MAX_CANDIDATES = 64  # for one test
MAX_STOPPED = 4  # of them that may run into a limit
MAX_PASSES = 8  # over a candidate's statements


@dataclass(frozen=True)
class Attempt:
    run: Run
    mark: Mark
    visible: Mark  # by the part of the test that the student has
    candidate: Candidate | None = None  # None: as run from the top

    @property
    def rank(self) -> tuple[float, bool, bool, bool]:
        """What hidden lines expect has no say, or a pile of guesses would pay."""
        cannot_run = self.mark is not self.visible and self.mark.crashed
        return self.visible.share, bool(self.visible.flag), self.mark.started, not cannot_run


@dataclass
class NotebookRun:
    session: Session
    job: Job
    cells: Sequence[Cell]
    checks: Checks
    runs: dict[int, Run] = field(default_factory=dict)  # by position, as are the attempts
    best: dict[int, Attempt] = field(default_factory=dict)
    lacking: dict[int, str] = field(default_factory=dict)  # what an attempt missed in the sandbox

    @cached_property
    def candidates(self) -> Candidates:
        return Candidates(self.job, self.cells)

    def run(self) -> None:
        for at, cell in enumerate(self.cells):
            if cell.is_test:
                self.best[at] = self._test(at, self._run_of_answer(cell))
            elif cell.kind == "code" and not cell.is_skipped:
                self.runs[at] = self.session.run(cell.source)
        last_short = max((at for at, best in self.best.items() if best.mark.share < 1), default=-1)
        for test in (test for test in self.best if test <= last_short):
            self._try_candidates(test)
            if self.best[test].mark.share == 1:
                passed = self.best[test].candidate or self.candidates.from_the_top(test)
                self.candidates.passed.update(passed)
            elif test in self.lacking:
                name = self.cells[test].grade_id
                raise CannotGrade.lacking(f"The answer to '{name}'", self.lacking[test])

    def _try_candidates(self, test: int) -> None:
        stopped, candidates = 0, islice(self.candidates.for_test(test), MAX_CANDIDATES)
        while self.best[test].rank < (1, False, True, True) and stopped < MAX_STOPPED:
            if (candidate := next(candidates, None)) is None:
                break
            if not self._was_tried_from_the_top(candidate, test):
                attempt = self._test(test, self._run_alone(candidate), candidate)
                self.best[test] = max(self.best[test], attempt, key=lambda each: each.rank)
                stopped += bool(attempt.run.fault)

    def _was_tried_from_the_top(self, candidate: Candidate, test: int) -> bool:
        """This only saves time: most wrong answers are alone in a tidy notebook."""
        return (
            candidate == self.candidates.from_the_top(test)
            and not any(self.runs[at].failed for at, *_ in candidate if at in self.runs)
            and not self.candidates.could_differ_alone(candidate, test)
        )

    def _run_alone(self, candidate: Candidate) -> Run:
        """The first of its statements that fails, if any does."""
        self.session.clear(list(self.candidates.definitions.files))
        files_first = sorted(candidate, key=lambda placed: not placed.statement.module)
        waiting = {placed.statement: Run() for placed in files_first}
        for _ in range(MAX_PASSES):  # a base class or a decorator may stand below its use
            runs = {statement: self.session.run(statement.source) for statement in waiting}
            waiting = {statement: run for statement, run in runs.items() if run.failed}
            if len(waiting) in (0, len(runs)) or any(run.fault for run in waiting.values()):
                break
        return next(iter(waiting.values()), Run())

    def _run_of_answer(self, test: Cell) -> Run:
        answer = self.job.lesson.answer_to.get(test.grade_id)
        ids = [cell.grade_id for cell in self.cells]
        return self.runs.get(ids.index(answer.grade_id), Run()) if answer else Run()

    def _test(self, at: int, answer: Run, candidate: Candidate | None = None) -> Attempt:
        test = self.cells[at]
        released = self.job.lesson.as_released(test)
        hidden = released != test.text

        def marked(source: str, hidden: bool) -> tuple[Run, Mark]:
            run = answer if candidate and answer.fault else self.session.test(source)
            mark = mark_test(test, run, answer, self.checks[source], self.job.secret, hidden)
            if mark.share < 1:
                self.session.require_sound_machine(report := f"{run.error} {mark.verdict}")
                own = answer.error if candidate else None  # a whole cell may hold unrelated lines
                if lacking := self.session.launcher.lacks(f"{report} {own}"):
                    self.lacking[at] = lacking
            return run, mark

        run, mark = marked(test.source, hidden)
        visible = marked(released, False)[1] if hidden and mark.share < 1 else mark
        return Attempt(run, mark, visible, candidate)
