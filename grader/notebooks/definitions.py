"""Each way in which a notebook defines a name: a statement that binds it, then some that change it.

A file that a `%%writefile` cell writes has a name and definitions like any other.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from grader.notebooks.cells import Cell
from grader.notebooks.patches import Patches
from grader.notebooks.statements import Statement, statements

MAX_CHANGES = 16  # to one definition


class Placed(NamedTuple):
    cell: int
    order: int  # within the cell
    statement: Statement


Definition = tuple[Placed, ...]  # empty for a built-in


def placed_statements(cells: Sequence[Cell]) -> Iterator[Placed]:
    for at, cell in enumerate(cells):
        for order, statement in enumerate(statements(cell.source) if cell.kind == "code" else ()):
            yield Placed(at, order, statement)


class Definitions:
    def __init__(self, placed: Sequence[Placed]) -> None:
        self.of: dict[str, list[Definition]] = defaultdict(list)
        self.files: dict[str, set[str]] = defaultdict(set)  # by the module that they belong to
        for *_, statement in placed:
            if statement.module:
                self.files[statement.module] |= statement.defines
        patches = Patches()
        for each in placed:
            self._add(each, patches.made_by(each.statement))

    def needed_by(self, statement: Statement) -> list[str]:
        return sorted(statement.uses | self._files_named(statement))

    def _files_named(self, statement: Statement) -> set[str]:
        """By any mention, since a module can be imported, run, reloaded or opened."""
        named = statement.words.intersection(self.files) if self.files else ()
        return {file for module in named for file in self.files[module]}

    def _latest(self, name: str) -> Definition:
        return self.of[name][-1] if self.of[name] else ()

    def _add(self, placed: Placed, patched: set[str]) -> None:
        statement = placed.statement
        # `c.forward = f` needs the `c = A` of its own time, since `c` may be bound again.
        changed = statement.changes - statement.defines
        binders = [each for name in changed for each in self._latest(name)[:1]]
        imports = (each.statement for each in binders if each.statement.is_import)
        indirect = set(filter(self._is_class, patched)).union(*map(self._files_named, imports))
        for name in statement.defines | statement.changes | indirect:
            latest = self._latest(name)
            if name in statement.defines and not (latest and name in statement.changes):
                self.of[name].append((placed,))
            elif 0 < len(latest) <= MAX_CHANGES and (
                name in statement.defines or not self._is_library(latest[-1].statement)
            ):
                needed = () if name in statement.changes else binders
                self.of[name].append((*latest, *needed, placed))

    def _is_library(self, statement: Statement) -> bool:
        """What is done to a library outlasts the notebook's names, so it need not be done again."""
        return statement.is_import and not self._files_named(statement)

    def _is_class(self, name: str) -> bool:
        """An import may be one."""
        binders = (each.statement for each in self._latest(name)[:1])
        return any(each.is_import or isinstance(each.node, ast.ClassDef) for each in binders)
