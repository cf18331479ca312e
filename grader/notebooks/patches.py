"""Which names a statement may patch, though it goes through a loop, an alias or a function.

Scopes and rebinding are ignored. That finds too many at worst, and the code is run to see.
"""

import ast
from collections import defaultdict
from functools import lru_cache
from itertools import product

from grader.notebooks.statements import Statement

MAX_NAMES = 64  # that one patch is followed through
CONTAINERS = {"list", "tuple", "dict", "zip", "enumerate", "reversed", "items", "keys", "values"}
PATCHED = "."  # holds whatever has an attribute set


class Patches:
    """Give it a notebook's statements in order."""

    def __init__(self) -> None:
        self.holds: dict[str, list[str]] = defaultdict(list)  # `f()` holds the arguments of `f`
        self.by_function: dict[str, list[str]] = {}  # what a call of each patches

    def made_by(self, statement: Statement) -> set[str]:
        for holder, name in _flows(statement):
            self.holds[holder].append(name)
        called = [name for f in sorted(statement.uses) for name in self.by_function.get(f, [])]
        found = [*self.holds.pop(PATCHED, []), *called][:MAX_NAMES]
        if isinstance(statement.node, ast.FunctionDef):
            self.by_function[statement.node.name] = found
            found = called if statement.node.decorator_list else []
        for name in found:
            held = self.holds.get(name, [])[-MAX_NAMES:] if len(found) < MAX_NAMES else []
            found += sorted(set(held).difference(found))
        return set(found)


@lru_cache(maxsize=2048)
def _flows(statement: Statement) -> list[tuple[str, str]]:
    """Pairs such as ("c", "A"), for `c = A` or `for c in (A, B)`."""
    flows: list[tuple[str, str]] = []
    for node in () if isinstance(statement.node, ast.ClassDef) else ast.walk(statement.node):
        match node:
            case ast.Attribute(value, ctx=ast.Store()) | ast.Call(ast.Name("setattr"), [value, *_]):
                flows += [(PATCHED, name) for name in _held(value)]
            case (
                ast.Assign([*_, target], value)
                | ast.AugAssign(target, _, value)
                | ast.AnnAssign(target, _, ast.expr() as value)
                | ast.For(target, value)
                | ast.comprehension(target, value)
                | ast.Call(ast.Attribute(target, "append" | "extend"), [value])
            ) if not isinstance(target, ast.Attribute):
                flows += product(_held(target), _held(value))
            case ast.Call(ast.Name(function), arguments, keywords):
                flows += [(f"{function}()", name) for name in _held(*arguments, *keywords)]
            case ast.FunctionDef(function, parameters):
                names = (each.arg for each in ast.walk(parameters) if isinstance(each, ast.arg))
                flows += [(name, f"{function}()") for name in names]
    return list(dict.fromkeys(flows))


def _held(*values: ast.AST) -> list[str]:
    """The names whose own values may be in these: `A` for `[A]` or `zip([A])`, not `A()`."""
    names: list[str] = []
    pending = list(values)
    while pending and len(names) < MAX_NAMES:
        match node := pending.pop():
            case ast.Name(name):
                names.append(name)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name not in CONTAINERS:
                pass
            case _:
                pending += ast.iter_child_nodes(node)
    return names
