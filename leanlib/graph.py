"""What the graph is made of: nodes, the clock that orders them, and the switch for recording."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, Self

import numpy as np

# Stamps each node when it is made and when its numbers change.
clock = itertools.count(1)
recording = ContextVar("recording", default=True)


class Node:
    """An array, and how it was computed. `Tensor` adds the operators and methods."""

    _data: np.ndarray
    grad: np.ndarray | None
    name: str | None
    op: str | None  # the name of the op that made it; a leaf has none
    parents: tuple[Any, ...]  # that op's inputs
    _backward: Any  # that op's gradient rule
    _requires_grad: bool
    _is_weight: bool
    _made_at: int
    _changed_at: int
    _reached_at: int  # when backward last gave it a gradient
    _lent: tuple[bytes, int] | None  # if the array was handed out: its numbers, and since when
    __slots__ = (*__annotations__, "__weakref__")  # so that a misspelt attribute is an error

    # Ops return a Tensor, and Tensor's methods are ops. To avoid a circle, tensors.py sets this.
    tensor_class: ClassVar[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._data.shape

    @property
    def ndim(self) -> int:
        return self._data.ndim

    @property
    def dtype(self) -> np.dtype:
        return self._data.dtype

    def graph(self, since: int = 0) -> list[Self]:
        """This tensor and all that it was computed from, oldest first.

        `since` is a time on the clock: the parents of older tensors are left out.
        """
        found, waiting = {self}, [self]
        while waiting:
            fresh = set(waiting.pop().parents) - found
            found |= fresh
            waiting += [node for node in fresh if node._made_at > since]
        return sorted(found, key=lambda node: node._made_at)


def wrap(array: Any, op: Any = None, parents: Any = (), rule: Any = None, node: Any = None) -> Any:
    """Make a new tensor, or else `node`, hold this very array. With no `op`, it is a constant."""
    is_watched = False
    for parent in parents:
        # numpy may write into a lent array, or into whatever a constant is a view of.
        if parent._lent or (not parent._requires_grad and parent._data.base is not None):
            changes.lend(parent)
            changes.last_write(parent)  # an earlier write does no harm: date it before the result
            is_watched = True
    node = object.__new__(Node.tensor_class) if node is None else node
    node._data, node.op, node.parents, node._backward = array, op, parents, rule
    node._requires_grad, node._is_weight = op is not None, False
    node.grad = node.name = node._lent = None
    node._made_at = node._changed_at = node._reached_at = next(clock)
    if is_watched:
        changes.latest = next(clock)  # so that backward looks for a later one
    return node


class Changes:
    """When numbers were last changed. A gradient worked out from changed numbers is wrong."""

    def __init__(self) -> None:
        self.latest = 0  # when any may have been
        # By the id of the array that owns the memory, so that a write counts for all its views.
        # An id may be reused, but then by an array that is younger than the entry.
        self.writes: dict[int, int] = {}

    def note(self, node: Node, array: np.ndarray) -> None:
        """`node` now holds `array`: its own after a write, or another."""
        self.latest, node._lent = next(clock), None
        if array is node._data:
            self.writes[id(array if array.base is None else array.base)] = self.latest
        if array is not node._data or node._requires_grad:  # a constant may just be written into
            node._data, node._changed_at = array, self.latest

    def lend(self, node: Node) -> None:
        """Only numpy sees `x.data[0] = 1`. A copy of the numbers lets `last_write` find out."""
        while node._lent is None:
            node._lent, self.latest = (node._data.tobytes("A"), self.last_write(node)), next(clock)
            viewed = (p for p in node.parents if np.may_share_memory(p._data, node._data))
            node = next(viewed, node)

    def last_write(self, node: Node) -> int:
        if node._lent is None:
            array = node._data
            return self.writes.get(id(array if array.base is None else array.base), 0)
        if node._lent[0] != (numbers := node._data.tobytes("A")):
            node._lent = numbers, next(clock)
        return node._lent[1]


changes = Changes()


@contextmanager
def enable_grad(enabled: bool = True) -> Iterator[None]:
    """Record the graph inside this `with` block, even under an outer `no_grad`."""
    token = recording.set(enabled)
    try:
        yield
    finally:
        recording.reset(token)


def no_grad() -> Any:
    """Record no graph inside this `with` block."""
    return enable_grad(False)


def is_tracked(value: Any) -> bool:
    """Whether an op on this value would be recorded."""
    return isinstance(value, Node) and value._requires_grad and recording.get()
