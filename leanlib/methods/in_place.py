"""Changing a tensor: `x[i] = y`, `x += y`, and PyTorch's methods that end in an underscore."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leanlib import ops
from leanlib.dtypes import to_fit
from leanlib.graph import changes, is_tracked, wrap
from leanlib.methods.operators import Operators
from leanlib.methods.shapes import Shapes
from leanlib.random import generator


def _in_place(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(self: Any, *args: Any, **kwargs: Any) -> Any:
        """As the method without the underscore, but this tensor takes the result."""
        result = method(self, *args, **kwargs)
        if result.shape != self.shape:
            raise ValueError(f"A result of shape {result.shape} does not fit in {self.shape}.")
        self[...] = result
        return self

    return change


def _augmented(tensor: Any, result: Any) -> Any:
    """`x += y` makes a new tensor, except that a weight off the graph stays the same weight."""
    if result.requires_grad or not tensor._is_weight:
        return result
    tensor.assign(result)
    return tensor


class InPlace:
    __slots__ = ()

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        """Off the graph, write into the array. On it, stand for a new array from now on."""
        if is_tracked(self) or is_tracked(value):
            _check_replaceable(self)
            _become(self, ops.put(self, value, at=index))
        elif not self._data.flags.writeable:
            raise TypeError(
                "A write into one element taken out of a tensor, or into an expanded tensor, would "
                "be lost. Index in one step, as in x[i] += y, or change a .clone()."
            )
        else:
            self._data[ops.as_index(index)] = to_fit(value, self.dtype)
            changes.note(self, self._data)

    def __iadd__(self, other: Any) -> Any:
        """x += y"""
        return _augmented(self, ops.add(self, other))

    def __isub__(self, other: Any) -> Any:
        """x -= y"""
        return _augmented(self, ops.subtract(self, other))

    def __imul__(self, other: Any) -> Any:
        """x *= y"""
        return _augmented(self, ops.multiply(self, other))

    def __itruediv__(self, other: Any) -> Any:
        """x /= y"""
        return _augmented(self, ops.divide(self, other))

    def copy_(self, value: Any) -> Any:
        self[...] = value
        return self

    fill_ = copy_

    def zero_(self) -> Any:
        return self.copy_(0)

    def normal_(self: Any, mean: float = 0.0, std: float = 1.0) -> Any:
        return self.copy_(generator().normal(mean, std, self.shape))

    def uniform_(self: Any, a: float = 0.0, b: float = 1.0) -> Any:
        return self.copy_(generator().uniform(a, b, self.shape))

    add_ = _in_place(lambda x, other, alpha=1: x + alpha * other)
    sub_ = _in_place(lambda x, other, alpha=1: x - alpha * other)
    lerp_ = _in_place(lambda x, end, weight: x + weight * (end - x))
    mul_, div_ = _in_place(ops.multiply), _in_place(ops.divide)
    clamp_, masked_fill_ = _in_place(Operators.clip), _in_place(Operators.masked_fill)
    scatter_, index_add_ = _in_place(Shapes.scatter), _in_place(Shapes.index_add)


def _check_replaceable(tensor: Any) -> None:
    """A weight must stay a leaf, and a view would leave the tensor that it shows unchanged."""
    if tensor._is_weight or (tensor.requires_grad and tensor.is_leaf):
        raise TypeError(
            "Assigning into a leaf that asks for a gradient would cut the graph. Change a "
            ".clone() of it; to set a weight by hand, do so under ll.no_grad() or through .data."
        )
    shared = [np.may_share_memory(tensor._data, parent._data) for parent in tensor.parents]
    if any(shared) if shared else tensor._data.base is not None:
        raise TypeError(
            "Assigning into a view of another tensor would cut the graph. Index the other tensor "
            "in one step, as in x[i, j] = y, or change a .clone() of the view."
        )
    if tensor.dtype.kind != "f":
        raise TypeError(f"Assigning into a tensor of {tensor.dtype} would cut the graph.")


def _become(tensor: Any, result: Any) -> None:
    """Make `tensor` stand for `result`, which was computed from what it stood for until now."""
    before = wrap(tensor._data, tensor.op, tensor.parents, tensor._backward)
    before._made_at, before._changed_at = tensor._made_at, tensor._changed_at
    for user in result.graph(since=tensor._made_at):
        user.parents = tuple(before if parent is tensor else parent for parent in user.parents)
    changes.note(tensor, result._data)  # any other user of the old value is now stale
    kept = tensor.grad, tensor.name
    wrap(result._data, result.op, result.parents, result._backward, node=tensor)
    tensor.grad, tensor.name = kept
