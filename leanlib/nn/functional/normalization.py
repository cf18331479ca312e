"""Standardising over chosen axes: the core of layer norm and batch norm."""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from leanlib.arrays import as_float, sum_over
from leanlib.engine import Result, op
from leanlib.methods.arguments import accepts_dim, as_tuple
from leanlib.tensors import Tensor


@op
def standardize(x: ndarray, *, axes: tuple[int, ...], eps: float) -> Result:
    """(x - mean) / sqrt(variance + eps), where the variance divides by n."""
    count = math.prod(x.shape[axis] for axis in axes)

    def mean(array: ndarray) -> ndarray:
        return sum_over(array, axes) / count

    out = x - mean(as_float(x))
    scale = 1 / np.sqrt(mean(out * out) + eps)
    out *= scale

    def backward(grad: ndarray) -> ndarray:
        # Shifting the input, or stretching it, leaves the output alone: take those parts out.
        share = grad - mean(grad)
        share -= out * mean(grad * out)
        share *= scale
        return share

    return out, backward


@accepts_dim
def normalize(x: Any, p: float = 2, axis: Any = 1, eps: float = 1e-12) -> Tensor:
    """Each vector along an axis, divided by its norm, or by `eps` if that is larger."""
    return x / Tensor.norm(x, p, axis, keepdims=True).clip(min=eps)


def layer_norm(
    x: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor:
    """Standardise over the last axes, which have `normalized_shape`; then scale and shift."""
    shape = as_tuple(normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"layer_norm expected a shape that ends in {shape}, not {x.shape}.")
    out = standardize(x, axes=tuple(range(-len(shape), 0)), eps=eps)
    out = out if weight is None else out * weight
    return out if bias is None else out + bias
