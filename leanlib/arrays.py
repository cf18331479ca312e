"""Plain-array helpers that keep the arithmetic on numpy's fast paths."""

import functools
import math
from typing import Any

import numpy as np
from numpy import ndarray


@functools.cache
def keep_freed_memory() -> None:
    """Make Linux's allocator keep what a training step frees, which can halve the next one's time.

    It hands memory back to the system unless it has seen so large a block freed.
    """
    np.empty(30 * 2**20, np.uint8)


def as_rows(x: ndarray) -> ndarray:
    """A stack of matrices as one tall matrix: one large product beats many small ones."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@functools.lru_cache(maxsize=64)
def filled(shape: Any, value: float, dtype: np.dtype) -> ndarray:
    """A constant, kept for next time. Even for one number, numpy is quicker with an array."""
    return np.full(shape, value, dtype)


def column_sums(x: ndarray) -> ndarray:
    """The sum over every axis but the last. A product with ones is several times quicker."""
    rows = as_rows(x)
    return filled(len(rows), 1, x.dtype).dot(rows)


def sum_over(x: ndarray, axes: tuple[int, ...]) -> ndarray:
    """`x.sum(axes, keepdims=True)`, as a product with ones where the axis is the last."""
    if axes in ((-1,), (x.ndim - 1,)):
        return as_rows(x).dot(filled(x.shape[-1], 1, x.dtype)).reshape(*x.shape[:-1], 1)
    return x.sum(axes, keepdims=True)


def as_float(x: ndarray) -> ndarray:
    """Arithmetic on small integers wraps around, and numpy gives their exp in float16."""
    return x if x.dtype.kind == "f" else x.astype(np.float32)


def unbroadcast(gradient: ndarray, shape: tuple[int, ...], name: str | None) -> ndarray:
    """Undo broadcasting: an input that the op `name` repeated gets the sum of its repeats."""
    added = gradient.ndim - len(shape)
    if added > 0 and shape == gradient.shape[-1:]:  # the common case of a bias or a gain
        return column_sums(gradient)
    if added < 0 or any(n not in (1, m) for n, m in zip(shape, gradient.shape[added:])):
        raise ValueError(
            f"The backward function of {name} returned a gradient of shape {gradient.shape} for an "
            f"input of shape {shape}. A gradient has the shape of its input."
        )
    stretched = [added + axis for axis, length in enumerate(shape) if length == 1]
    return gradient.sum(axis=(*range(added), *stretched), keepdims=True).reshape(shape)
