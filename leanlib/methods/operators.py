"""Arithmetic, comparisons and functions of each element."""

import math
import sys
from typing import Any

from leanlib import ops


class Operators:
    """Python turns `x * y` into `x.__mul__(y)`, and `2 * x` into `x.__rmul__(2)`."""

    __slots__ = ()
    data: Any
    dtype: Any

    def __add__(self, other: Any) -> Any:
        """x + y"""
        return ops.add(self, other)

    def __radd__(self, other: Any) -> Any:
        """number + x"""
        return ops.add(other, self)

    def __sub__(self, other: Any) -> Any:
        """x - y"""
        return ops.subtract(self, other)

    def __rsub__(self, other: Any) -> Any:
        """number - x"""
        return ops.subtract(other, self)

    def __mul__(self, other: Any) -> Any:
        """x * y"""
        return ops.multiply(self, other)

    def __rmul__(self, other: Any) -> Any:
        """number * x"""
        return ops.multiply(other, self)

    def __truediv__(self, other: Any) -> Any:
        """x / y"""
        return ops.divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        """number / x"""
        return ops.divide(other, self)

    def __floordiv__(self, other: Any) -> Any:
        """x // y, rounded down"""
        return ops.floor_divide(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        """number // x"""
        return ops.floor_divide(other, self)

    def __mod__(self, other: Any) -> Any:
        """x % y, with the sign of y"""
        return ops.remainder(self, other)

    def __rmod__(self, other: Any) -> Any:
        """number % x"""
        return ops.remainder(other, self)

    def __pow__(self, other: Any) -> Any:
        """x ** y"""
        return ops.power(self, other)

    def __rpow__(self, other: Any) -> Any:
        """number ** x"""
        return ops.power(other, self)

    def __matmul__(self, other: Any) -> Any:
        """x @ y, the matrix product"""
        return ops.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        """array @ x"""
        return ops.matmul(other, self)

    def __and__(self, other: Any) -> Any:
        """x & y, for masks"""
        return ops.bitwise_and(self, other)

    def __or__(self, other: Any) -> Any:
        """x | y, for masks"""
        return ops.bitwise_or(self, other)

    def __xor__(self, other: Any) -> Any:
        """x ^ y is a common slip for a power."""
        raise TypeError("In Python ^ is not a power. Write x ** 2, or a != b for two masks.")

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __neg__(self) -> Any:
        """-x"""
        return ops.negative(self)

    def __abs__(self) -> Any:
        """abs(x)"""
        return ops.abs(self)

    def __invert__(self) -> Any:
        """~x, for masks"""
        return ops.invert(self)

    def __lt__(self, other: Any) -> Any:
        """x < y"""
        return ops.less(self, other)

    def __le__(self, other: Any) -> Any:
        """x <= y"""
        return ops.less_equal(self, other)

    def __gt__(self, other: Any) -> Any:
        """x > y"""
        return ops.greater(self, other)

    def __ge__(self, other: Any) -> Any:
        """x >= y"""
        return ops.greater_equal(self, other)

    def __eq__(self, other: Any) -> Any:
        """x == y, for each element"""
        return NotImplemented if isinstance(other, str | None) else ops.equal(self, other)

    def __ne__(self, other: Any) -> Any:
        """x != y, for each element"""
        return NotImplemented if isinstance(other, str | None) else ops.not_equal(self, other)

    __hash__ = object.__hash__

    # An op whose first input is the tensor serves as a method as it is.
    add, sub, mul, div, pow = ops.add, ops.subtract, ops.multiply, ops.divide, ops.power
    matmul = mm = bmm = dot = ops.matmul
    eq, ne, lt, le = ops.equal, ops.not_equal, ops.less, ops.less_equal
    gt, ge, maximum, minimum = ops.greater, ops.greater_equal, ops.maximum, ops.minimum
    exp, expm1, log, log1p = ops.exp, ops.expm1, ops.log, ops.log1p
    sqrt, square, abs, neg = ops.sqrt, ops.square, ops.abs, ops.negative
    tanh, sigmoid, relu, sin, cos = ops.tanh, ops.sigmoid, ops.relu, ops.sin, ops.cos
    sign, round, floor, erf = ops.sign, ops.round, ops.floor, ops.erf
    isnan, isinf, isfinite = ops.isnan, ops.isinf, ops.isfinite

    def reciprocal(self) -> Any:
        return ops.divide(1, self)

    def rsqrt(self) -> Any:
        """1 / sqrt(x)"""
        return ops.power(self, -0.5)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        """Each element, or the bound that it passes."""
        widest = math.inf if self.dtype.kind == "f" else sys.maxsize  # integers stay integers
        return ops.clip(self, -widest if min is None else min, widest if max is None else max)

    clamp = clamp_min = clip

    def clamp_max(self, max: Any) -> Any:
        return self.clip(max=max)

    def masked_fill(self, mask: Any, value: Any) -> Any:
        """`value` where the mask is True, and this tensor elsewhere."""
        return ops.where(mask, value, self)
