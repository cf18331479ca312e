"""Functions that make tensors, and those that take several.

Each that makes one takes the options `dtype`, `requires_grad` and `device`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leanlib import ops
from leanlib.dtypes import check_device
from leanlib.methods import TensorMethods
from leanlib.methods.arguments import accepts_dim, as_function, unpacked
from leanlib.random import generator
from leanlib.tensors import Tensor


def tensor(data: Any, dtype: Any = None, requires_grad: bool = False, device: Any = None) -> Tensor:
    """A new leaf that holds a copy of `data`."""
    check_device(device)
    return Tensor(data, bool(requires_grad), dtype=dtype)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    """As `tensor`, except that a tensor is not copied, and stays on the graph."""
    if isinstance(data, TensorMethods):
        return data.to(dtype=dtype, device=device)
    return tensor(data, dtype, device=device)


def _new(array: Any, usual: Any = np.float32, /, dtype: Any = None, **options: Any) -> Tensor:
    return tensor(array, usual if dtype is None else dtype, **options)


def full(shape: Any, value: Any = None, *, fill_value: Any = None, **options: Any) -> Tensor:
    """A mask if the value is True or False, and float32 otherwise."""
    array = np.full(shape, fill_value if value is None else value)
    return _new(array, np.float32 if array.dtype.kind in "fiu" else None, **options)


def zeros(*shape: Any, **options: Any) -> Tensor:
    return full(unpacked(shape), 0, **options)


def ones(*shape: Any, **options: Any) -> Tensor:
    return full(unpacked(shape), 1, **options)


def eye(size: int, columns: int | None = None, **options: Any) -> Tensor:
    return _new(np.eye(size, columns), **options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """Like `range`: integers if every bound is an integer, and float32 otherwise."""
    start, end = (0, start) if end is None else (start, end)
    array = np.arange(*(np.asarray(bound).item() for bound in (start, end, step)))
    return _new(array, np.float32 if array.dtype.kind == "f" else np.int64, **options)


def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    return _new(np.linspace(start, end, steps), **options)


def rand(*shape: Any, **options: Any) -> Tensor:
    """Uniform on [0, 1). A seed gives the same numbers in every dtype."""
    return _new(generator().random(unpacked(shape), np.float32), **options)


def randn(*shape: Any, **options: Any) -> Tensor:
    """Standard normal. A seed gives the same numbers in every dtype."""
    return _new(generator().standard_normal(unpacked(shape), np.float32), **options)


def randint(low: int = 0, high: Any = None, size: Any = None, **options: Any) -> Tensor:
    """`randint(high, size)` or `randint(low, high, size)`. `high` itself is never drawn."""
    high, size = (None, high) if size is None else (high, size)
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint takes a shape last, as in randint(0, 10, (3,)), not {size!r}.")
    return _new(generator().integers(low, high, size), np.int64, **options)


def randperm(count: int, **options: Any) -> Tensor:
    return _new(generator().permutation(count), np.int64, **options)


def bernoulli(probabilities: Any) -> Tensor:
    """Ones with these probabilities, and zeros otherwise."""
    return (rand_like(probabilities) < probabilities).astype(_float_like(probabilities))


def full_like(x: Any, fill_value: Any, **options: Any) -> Tensor:
    filled = zeros_like(x, **options)
    filled.assign(fill_value)
    return filled


def zeros_like(x: Any, **options: Any) -> Tensor:
    return _new(np.zeros(x.shape), x.dtype, **options)


def ones_like(x: Any, **options: Any) -> Tensor:
    return _new(np.ones(x.shape), x.dtype, **options)


def rand_like(x: Any, **options: Any) -> Tensor:
    return _new(rand(x.shape), _float_like(x), **options)


def randn_like(x: Any, **options: Any) -> Tensor:
    return _new(randn(x.shape), _float_like(x), **options)


def _float_like(x: Any) -> Any:
    return x.dtype if x.dtype.kind == "f" else np.float32


@accepts_dim
def concatenate(tensors: Sequence[Any], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they already have."""
    return ops.concatenate(*tensors, axis=axis)


@accepts_dim
def stack(tensors: Sequence[Any], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return ops.stack(*tensors, axis=axis)


def einsum(equation: str, *tensors: Any) -> Tensor:
    """Sums of products in Einstein's notation, such as `einsum("bi,ij->bj", x, weight)`."""
    return ops.einsum(*unpacked(tensors), equation=equation)


def outer(a: Any, b: Any) -> Tensor:
    """`a[i] * b[j]` for each pair."""
    return einsum("i,j->ij", a, b)


def where(condition: Any, *choices: Any) -> Any:
    """`where(mask, a, b)` chooses by element. `where(mask)` gives the positions on each axis."""
    if choices:
        return ops.where(condition, *choices)
    return as_tensor(condition).nonzero(as_tuple=True)


pad = as_function(ops.pad)


def allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    return bool(np.allclose(a, b, rtol, atol))


def equal(a: Any, b: Any) -> bool:
    """Whether two tensors have the same shape and elements."""
    return bool(np.array_equal(a, b))
