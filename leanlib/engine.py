"""Automatic differentiation. `op` records the graph, and `backward` walks it in reverse."""

import functools
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

import numpy as np

from leanlib import dtypes, errors
from leanlib.arrays import unbroadcast
from leanlib.graph import Node, changes, clock, recording, wrap

# What an op returns: its value, and how to turn the value's gradient into its inputs' gradients.
Result = tuple[Any, Any]


def op(function: Callable[..., Result]) -> Callable[..., Any]:
    """Turn a function of arrays that returns `(value, backward)` into a function of tensors.

    `backward` takes the gradient of the value and returns one gradient for each positional input.
    It may instead be a tuple of functions, one for each input: only those needed are called.
    """
    name = function.__name__.lstrip("_")

    @functools.wraps(function)
    def apply(*inputs: Any, **options: Any) -> Any:
        arrays, tracked = [], False
        for value in inputs:
            if not isinstance(value, Node):
                return _apply_to_others(apply, inputs, options)
            arrays.append(value._data)
            tracked = tracked or value._requires_grad
        try:
            returned = function(*arrays, **errors.checked(options) if options else options)
            if type(returned) is not tuple or len(returned) != 2 or hasattr(returned[1], "shape"):
                raise TypeError(errors.NOT_A_PAIR)
        except (*errors.SLIPS, AttributeError) as error:
            errors.name_the_op(error, name, arrays)
            raise
        array, rule = np.asarray(returned[0]), returned[1]
        if arrays and array.dtype is not arrays[0].dtype and "dtype" not in options:
            array = dtypes.not_widened(array, inputs)
        if tracked and rule is not None and array.dtype.kind == "f" and recording.get():
            return wrap(array, name, inputs, rule)
        if tracked and np.may_share_memory(array, arrays[0]):
            changes.lend(inputs[0])  # a view off the graph, through which numpy may write
        return wrap(array)

    apply.is_op = True  # type: ignore[attr-defined]
    return apply


def _apply_to_others(apply: Callable[..., Any], inputs: tuple, options: dict[str, Any]) -> Any:
    """Numbers and arrays become constants. A placeholder from nn.Input only notes the call."""
    for value in inputs:
        if hasattr(value, "record_op"):
            return value.record_op(apply, inputs, options)
    return apply(*dtypes.as_tensors(inputs), **options)


def backward(output: Node, gradient: np.ndarray) -> None:
    """Send `gradient` from `output` back to the leaves, and add it to their `.grad`."""
    gradients, kept = {output: gradient}, {}
    # A tensor is always younger than its parents. Taking the youngest first therefore means that
    # every use of a tensor has added its share before the tensor passes its gradient on.
    waiting = [(-output._made_at, output)] if output.parents else []
    while waiting:
        _, tensor = heappop(waiting)
        gradient = gradients.pop(tensor)
        if tensor.grad is not None:  # retain_grad() was called
            kept[tensor] = gradient
        if changes.latest > tensor._made_at:
            errors.check_unchanged(tensor)
        try:
            for parent, share in zip(tensor.parents, _shares(tensor, gradient)):
                if callable(share) and parent._requires_grad:
                    share = share(gradient)
                if share is None or not parent._requires_grad:
                    continue
                share = np.asarray(share, parent._data.dtype)
                if share.shape != parent._data.shape:
                    share = unbroadcast(share, parent._data.shape, tensor.op)
                if parent in gradients:
                    share = np.asarray(gradients[parent] + share)
                elif parent.parents:
                    heappush(waiting, (-parent._made_at, parent))
                gradients[parent] = share
        except errors.SLIPS as error:
            errors.name_the_rule(error, tensor)
            raise
    _store(gradients | kept)  # only leaves are left in `gradients`


def _shares(tensor: Node, gradient: np.ndarray) -> Any:
    """Each parent's share of this tensor's gradient, or a function that works it out."""
    rule = tensor._backward
    shares = rule[: len(tensor.parents)] if type(rule) is tuple else rule(gradient)
    shares = shares if isinstance(shares, (tuple, list)) else (shares,)
    if len(shares) != len(tensor.parents):
        raise errors.wrong_number_of_shares(tensor, len(shares))
    return shares


def _store(gradients: dict[Node, np.ndarray]) -> None:
    now, handed_out = next(clock), set()
    for tensor, total in gradients.items():
        if tensor.grad is not None:
            total = np.asarray(tensor.grad + total, total.dtype)
        elif total.base is not None or id(total) in handed_out:
            total = np.copy(total)  # each tensor owns its gradient, which may be changed in place
        handed_out.add(id(total))
        tensor.grad, tensor._reached_at = total, now
