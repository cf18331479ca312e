"""Which dtype a value gets. Numbers, raw arrays and integers never widen a float tensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leanlib.graph import Node, wrap

FLOAT32 = np.dtype(np.float32)


def to_array(value: Any, dtype: Any = None) -> np.ndarray:
    """A new array of numbers. Python floats become float32; an array keeps its dtype."""
    array = as_real(value, dtype)
    from_python = not isinstance(value, Node | np.ndarray | np.generic)
    if dtype is None and from_python and array.dtype.kind == "f":
        return array.astype(np.float32)
    return array


def as_real(value: Any, dtype: Any = None) -> np.ndarray:
    array = np.array(value._data if isinstance(value, Node) else value, dtype)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"A Tensor holds real numbers or booleans, but received {value!r:.80}.")
    return array


def to_fit(value: Any, dtype: np.dtype) -> np.ndarray:
    """`value` as an array to store in a tensor of `dtype`. An integer tensor truncates nothing."""
    if dtype.kind == "f":
        return as_real(value, dtype)
    given = as_real(value)
    with np.errstate(invalid="ignore"):
        array = given.astype(dtype)
    if (lost := given[array != given]).size:
        raise TypeError(
            f"A tensor of {dtype} cannot hold {lost[0]:g}. Make it a float tensor, with "
            "ll.zeros(...) or .float(), or convert the values first."
        )
    return array


def as_tensors(values: Sequence[Any]) -> list[Node]:
    """An op's inputs, with numbers and raw arrays copied into constants."""
    among_tensors = _widest_float(values, Node)
    tensors = []
    for value in values:
        if not isinstance(value, Node):
            array = as_real(value)
            is_int = isinstance(value, int) and not isinstance(value, bool)
            if among_tensors and (array.dtype.kind == "f" or is_int):
                array = array.astype(among_tensors, copy=False)
            elif array.dtype.kind == "f":
                array = array.astype(_widest_float(values, np.ndarray) or FLOAT32, copy=False)
            value = wrap(array)
        tensors.append(value)
    return tensors


def not_widened(result: np.ndarray, inputs: Sequence[Node]) -> np.ndarray:
    """numpy makes float64 of float32 times int64. A result is only as wide as its float inputs."""
    if result.dtype.kind != "f":
        return result
    return result.astype(_widest_float(inputs, Node) or FLOAT32, copy=False)


def _widest_float(values: Sequence[Any], kind: Any) -> np.dtype | None:
    widest = None
    for value in values:
        if isinstance(value, kind) and (dtype := value.dtype).kind == "f":
            widest = dtype if widest is None or dtype.itemsize > widest.itemsize else widest
    return widest


def check_device(device: Any) -> str:
    """There is one device, "cpu". Any other is refused."""
    if device is not None and str(device) != "cpu":
        raise ValueError(f"leanlib runs on the CPU only, not on {device!r}. Use 'cpu'.")
    return "cpu"


def asked_for(*targets: Any, dtype: Any = None, device: Any = None) -> np.dtype | None:
    """The dtype that a call of `to` names, if any. A target is a dtype, a device or a tensor."""
    check_device(device)
    for target in targets:
        if isinstance(target, str) and target not in np.sctypeDict:
            check_device(target)
        elif isinstance(target, type | str | np.dtype | None):
            dtype = target
        elif hasattr(target, "dtype"):
            dtype = target.dtype
        else:
            raise TypeError(f"to() takes a dtype, 'cpu' or a tensor, but received {target!r:.60}.")
    return None if dtype is None else np.dtype(dtype)
