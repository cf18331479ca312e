"""The Tensor: making one, reading and changing its numbers, and asking for gradients."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from leanlib import engine
from leanlib.arrays import keep_freed_memory
from leanlib.dtypes import as_real, to_array, to_fit
from leanlib.errors import leaves_the_graph
from leanlib.graph import Node, changes, clock, is_tracked, wrap
from leanlib.methods import TensorMethods
from leanlib.methods.in_place import InPlace


class Tensor(Node, TensorMethods, InPlace):
    """An array with a place in the graph. `Tensor(data)` copies the data into a new leaf.

    >>> x = Tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    array([2., 4.], dtype=float32)
    """

    __slots__ = ()

    def __init__(
        self, data: Any, requires_grad: bool = False, name: str | None = None, dtype: Any = None
    ) -> None:
        if isinstance(data, int | np.integer) and not isinstance(requires_grad, bool):
            raise TypeError(
                f"Tensor takes data, not a shape, but received {data} and {requires_grad}. "
                f"For a shape use ll.empty, as in ll.empty({data}, {requires_grad})."
            )
        array = to_array(data, dtype)
        if requires_grad and array.dtype.kind != "f":
            array = array.astype(np.float32)
        wrap(array, node=self)
        self.requires_grad = requires_grad
        self.name = name

    @property
    def data(self) -> np.ndarray:
        """The numbers, off the graph: no gradient flows through what is computed from them."""
        changes.lend(self)
        return self._data

    @data.setter
    def data(self, value: Any) -> None:
        is_floats = isinstance(value, np.ndarray) and value.dtype.kind == "f"
        if not is_floats and value is not self._data:  # it is its own after `x.data -= step`
            value = to_array(value, self.dtype if self.dtype.kind == "f" else None)
        changes.note(self, value)
        changes.lend(self)  # the caller still has the array

    def assign(self, value: Any) -> None:
        """Replace the numbers, off the graph, keeping the shape and dtype."""
        if self.parents:
            raise TypeError(
                f"This tensor is the result of {self.op}, and assigning to it changes no weight. "
                "To set part of a weight, write weight.data[index] = value."
            )
        changes.note(self, np.broadcast_to(to_fit(value, self.dtype), self.shape).copy())

    def assign_add(self, value: Any) -> None:
        self.assign(self._data + as_real(value))

    def assign_sub(self, value: Any) -> None:
        self.assign(self._data - as_real(value))

    @property
    def requires_grad(self) -> bool:
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if self.parents:
            if not wanted:
                raise RuntimeError(f"This tensor is the result of {self.op}: use .detach().")
            return
        if wanted and self.dtype.kind != "f":
            raise TypeError(f"A tensor of {self.dtype} has no gradient. Use .astype(np.float32).")
        self._requires_grad = bool(wanted)
        self._is_weight |= self._requires_grad  # a weight stays a weight while it is frozen

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        return not self.parents

    @property
    def is_weight(self) -> bool:
        """Whether a layer that stores it lists it as a parameter, frozen or not."""
        return self._is_weight

    @property
    def grad_fn(self) -> Any:
        """The backward function of the op that made this tensor, or None for a leaf."""
        return self._backward

    def retain_grad(self) -> None:
        """Have `backward` fill in `.grad`, though this tensor is no leaf."""
        if self.parents and self.grad is None:
            self.grad = np.zeros_like(self._data)

    def backward(self, gradient: Any = None, retain_graph: bool = True) -> None:
        """Add this tensor's gradient to `.grad` of every leaf it came from that asks for one.

        `gradient` is ones by default. The graph is kept, whatever `retain_graph` says.
        """
        if not self._requires_grad:
            raise RuntimeError(
                "backward() needs a tensor that is on the graph, and this one is not. It was "
                "computed under no_grad, from .data or .detach(), or from tensors without "
                "requires_grad=True."
            )
        shape, dtype = self._data.shape, self._data.dtype
        if gradient is None:
            gradient = np.ones(shape, dtype) if shape else np.array(1, dtype)  # which is quicker
        else:
            gradient = to_array(gradient, dtype)
        if gradient.shape != shape:
            raise ValueError(
                f"backward() received a gradient of shape {gradient.shape} for a tensor of shape "
                f"{shape}. The two must be the same."
            )
        keep_freed_memory()
        engine.backward(self, gradient)

    def numpy(self) -> np.ndarray:
        return self.data

    def tolist(self) -> Any:
        return self._data.tolist()

    def item(self) -> Any:
        if self._data.size != 1:
            raise ValueError(
                f"Expected one number, but this tensor has shape {self.shape}. "
                "Reduce it first (mean, sum, any, all), or use ll.where to choose by element."
            )
        return self._data.item()

    def nonzero(self, as_tuple: bool = False) -> Any:
        """The position of each element that is not zero: as a row, or in a tensor for each axis."""
        rows = Tensor(np.argwhere(self._data))
        return rows.unbind(1) if as_tuple else rows

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        """Lets one integer serve as a length or a position, as in `experts[choice]`."""
        return self._data.__index__()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        opening = f"{type(self).__name__}("
        parts = [np.array2string(self._data, precision=4, separator=", ", prefix=opening)]
        if self.dtype not in (np.float32, np.int64, np.bool_):
            parts.append(f"dtype={self.dtype}")
        if self._requires_grad:
            parts.append(f"op={self.op}" if self.op else "requires_grad=True")
        return opening + ", ".join(parts) + ")"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if is_tracked(self):
            raise leaves_the_graph("Turning a tensor into a numpy array")
        return np.array(self._data if copy else self.data, dtype=dtype, copy=copy)

    def __setstate__(self, state: tuple[Any, dict[str, Any]]) -> None:
        for name, value in {**(state[0] or {}), **state[1]}.items():
            setattr(self, name, value)
        self._made_at = self._changed_at = self._reached_at = next(clock)  # a copy is new
        self._lent = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        # Oldest first, so that parents are copied before their results, without recursion.
        for original in self.graph():
            if id(original) not in memo:
                twin = memo[id(original)] = copy.copy(original)
                twin._data, twin.grad = copy.deepcopy((original._data, original.grad), memo)
                twin.parents = tuple(memo[id(parent)] for parent in original.parents)
        return memo[id(self)]


Node.tensor_class = Tensor
