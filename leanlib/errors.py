"""The engine's checks and the wording of its errors, kept apart so that the engine stays short."""

from types import FunctionType
from typing import Any

import numpy as np

from leanlib.graph import Node, changes, is_tracked
from leanlib.nested import leaves

# What numpy raises when shapes, types or indices do not fit.
SLIPS = (ValueError, TypeError, IndexError)
NOT_A_PAIR = "An op must return a pair: its value, and its backward function."


def add_context(error: Exception, line: str) -> None:
    """Add a line to an error's message, keeping its type and its traceback."""
    if error.args == (str(error),):
        error.args = (f"{str(error).rstrip()}\n  {line}",)
    else:
        error.add_note(line)


def checked(options: dict[str, Any]) -> dict[str, Any]:
    for key, value in options.items():
        if is_tracked(value):
            raise TypeError(f"Only positional inputs get a gradient: pass {key} by position.")
    return options


def name_the_op(error: Exception, name: str, arrays: list[Any]) -> None:
    line = f"in the op {name}, which received shapes {', '.join(str(a.shape) for a in arrays)}"
    if isinstance(error, AttributeError):
        line += ". Inside an op the inputs are numpy arrays, not tensors."
    elif "positional argument" in str(error):
        line += ". Pass options by keyword."
    add_context(error, line)


def name_the_rule(error: Exception, tensor: Node) -> None:
    add_context(error, f"in the backward function of {tensor.op}, given shape {tensor.shape}")


def wrong_number_of_shares(tensor: Node, count: int) -> ValueError:
    return ValueError(
        f"The backward function of {tensor.op} returned {count} gradient(s) for "
        f"{len(tensor.parents)} input(s). Return a tuple with one for each positional input "
        "(None where there is none), and make options keyword-only."
    )


def check_unchanged(tensor: Node) -> None:
    for value in (tensor, *tensor.parents):
        is_written = changes.last_write(value) > tensor._made_at
        if value._changed_at > tensor._made_at or (is_written and _reads(tensor, value)):
            raise RuntimeError(
                f"A tensor of shape {value.shape} that {tensor.op} used has been changed since, so "
                "its gradient would be wrong. Call backward() first, or run the forward pass again."
            )


def _reads(tensor: Node, value: Node) -> bool:
    """Whether a tensor is a view of `value`, or its rule may have kept it, as `+` does not."""
    kept = [*leaves(tensor._backward), None if value is tensor else tensor._data]
    for part in kept:
        if isinstance(part, FunctionType) and part.__module__.startswith("leanlib."):
            kept += leaves([cell.cell_contents for cell in part.__closure__ or ()])
        elif not isinstance(part, int | float | str | slice | None | np.ndarray):
            return True  # a rule of your own, say, which could reach it in any way
    return any(np.may_share_memory(a, value._data) for a in kept if isinstance(a, np.ndarray))


def leaves_the_graph(action: str) -> TypeError:
    return TypeError(
        f"{action} would cut the graph, and no gradient would flow back. Use tensor methods and "
        "the functions of ll; if you want only the numbers, say so with x.data."
    )
