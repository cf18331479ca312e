"""Convolution and pooling over (batch, channels, height, width) images.

Inside, images are laid out (channels, height, width, batch). A shifted copy of an image is then
made of long runs of memory, which is what numpy copies and adds quickly.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from leanlib import ops
from leanlib.engine import Result, op
from leanlib.tensors import Tensor

Pair = int | tuple[int, int]

# Patches are copied out this many numbers at a time, so that they stay in the processor's cache.
BAND_SIZE = 2**19


def pair(value: Any, name: str, least: int = 1) -> tuple[int, int]:
    both = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(both) != 2 or not all(isinstance(n, int | np.integer) and n >= least for n in both):
        raise ValueError(f"{name} is a whole number from {least} up, or a pair, but is {value!r}.")
    return both[0], both[1]


class Windows:
    """Where each window lies on a padded image."""

    def __init__(self, x: ndarray, kernel: Any, stride: Any, padding: Any, dilation: Any = 1):
        if x.ndim != 4:
            raise ValueError(
                f"Expected images of shape (batch, channels, height, width), not {x.shape}. "
                "Reshape them, for example with x.reshape(-1, 1, 8, 8)."
            )
        self.kernel, self.stride = pair(kernel, "kernel_size"), pair(stride, "stride")
        self.dilation = pair(dilation, "dilation")
        spans = [d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation)]
        if padding == "same":
            if self.stride != (1, 1):
                raise ValueError(f"padding='same' needs a stride of 1, but it is {stride}.")
            margins = [((span - 1) // 2, span // 2) for span in spans]
        else:
            margins = [(n, n) for n in pair(0 if padding == "valid" else padding, "padding", 0)]
        sides = [before + n + after for n, (before, after) in zip(x.shape[2:], margins)]
        self.padded_shape = (x.shape[1], *sides, x.shape[0])
        self.inside = (slice(None), *(slice(m[0], m[0] + n) for n, m in zip(x.shape[2:], margins)))
        self.height, self.width = ((n - k) // s + 1 for n, k, s in zip(sides, spans, self.stride))
        if min(self.height, self.width) < 1:
            raise ValueError(f"A window of {spans} does not fit an image of {sides} with padding.")

    def pad(self, x: ndarray, fill: float, dtype: Any) -> ndarray:
        if x.size == np.prod(self.padded_shape):
            return np.ascontiguousarray(batch_last(x), dtype)
        padded = np.full(self.padded_shape, fill, dtype)
        padded[self.inside] = batch_last(x)
        return padded

    def shifts(self, padded: ndarray, rows: slice) -> Iterator[ndarray]:
        """For each place in the window, a view of the pixels it covers as the window slides."""
        (down, across), (gap_down, gap_across) = self.stride, self.dilation
        for i in range(self.kernel[0]):
            top = padded[:, i * gap_down :: down][:, rows]
            for j in range(self.kernel[1]):
                yield top[:, :, j * gap_across :: across][:, :, : self.width]


def batch_last(x: ndarray) -> ndarray:
    return x.transpose(1, 2, 3, 0)


def batch_first(x: ndarray) -> ndarray:
    return x.transpose(3, 0, 1, 2)


def pad(x: Any, pad: Any, mode: str = "constant", value: float | None = None) -> Tensor:
    """`ll.pad` in PyTorch's order: before and after the last axis, then the one before it."""
    if mode != "constant" or len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ValueError(
            f"F.pad takes two widths for each of up to {x.ndim} axes, and the mode 'constant', "
            f"but received {pad} and {mode!r}."
        )
    widths = [(0, 0)] * (x.ndim - len(pad) // 2) + [*zip(pad[::2], pad[1::2])][::-1]
    if min(pad, default=0) < 0:  # a negative width crops
        x = x[*(slice(max(-before, 0), min(after, 0) or None) for before, after in widths)]
        widths = [(max(before, 0), max(after, 0)) for before, after in widths]
    return ops.pad(x, widths=widths, value=value or 0)


@op
def conv2d(
    x: ndarray,
    weight: ndarray,
    bias: ndarray | None = None,
    *,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
) -> Result:
    """Slide filters of shape (out, in, height, width) over images, without flipping them.

    Each window is copied into a column, so that the convolution is one matrix product.
    """
    if weight.ndim != 4:
        raise ValueError(f"Expected filters of shape (out, in, height, width), not {weight.shape}.")
    windows = Windows(x, weight.shape[2:], stride, padding, dilation)
    (batch, channels), count = x.shape[:2], len(weight)
    if channels != weight.shape[1]:
        raise ValueError(f"The filters take {weight.shape[1]} channel(s), but x has {channels}.")
    dtype = np.result_type(weight, x if x.dtype.kind == "f" else np.float32)
    padded, filters = windows.pad(x, 0, dtype), weight.transpose(0, 2, 3, 1).reshape(count, -1)
    step = max(1, BAND_SIZE // max(1, filters.shape[1] * windows.width * batch))
    bands = [slice(top, min(top + step, windows.height)) for top in range(0, windows.height, step)]

    def columns(rows: slice) -> ndarray:
        return np.concatenate(list(windows.shifts(padded, rows))).reshape(filters.shape[1], -1)

    out = np.empty((count, windows.height, windows.width, batch), dtype)
    for rows in bands:
        np.matmul(filters, columns(rows), out=out[:, rows].reshape(count, -1))
    if bias is not None:
        out += bias.reshape(count, 1, 1, 1)

    @np.errstate()  # which also puts the buffer's size back
    def backward_images(grad: ndarray) -> ndarray:
        np.setbufsize(256)  # or else numpy copies the runs of pixels into a buffer to add them
        total, grad = np.zeros(padded.shape, dtype), np.ascontiguousarray(batch_last(grad))
        for rows in bands:
            shares = filters.T @ grad[:, rows].reshape(count, -1)
            shares = shares.reshape(-1, channels, rows.stop - rows.start, windows.width, batch)
            for pixels, share in zip(windows.shifts(total, rows), shares):
                pixels += share
        return batch_first(total[windows.inside])

    def backward_filters(grad: ndarray) -> ndarray:
        grad = np.ascontiguousarray(batch_last(grad))
        shares = (columns(rows) @ grad[:, rows].reshape(count, -1).T for rows in bands)
        return np.reshape(sum(shares), (*windows.kernel, channels, count)).transpose(3, 2, 0, 1)

    return batch_first(out), (backward_images, backward_filters, lambda grad: grad.sum((0, 2, 3)))


def max_pool2d(x: Any, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0) -> Tensor:
    """The largest value of each window. `stride` defaults to `kernel_size`."""
    stride = kernel_size if stride is None else stride
    return _max_pool2d(x, kernel=kernel_size, stride=stride, padding=padding)


@op
def _max_pool2d(x: ndarray, *, kernel: Pair, stride: Pair, padding: Pair) -> Result:
    windows = Windows(x, kernel, stride, padding)
    if any(2 * margin > n for margin, n in zip(pair(padding, "padding", 0), windows.kernel)):
        raise ValueError(f"padding {padding} is more than half of kernel_size {kernel}.")
    padded, rows = windows.pad(x, -np.inf, np.result_type(x, np.float32)), slice(windows.height)
    candidates = np.stack(list(windows.shifts(padded, rows)))
    out = candidates.max(axis=0)

    def backward(grad: ndarray) -> ndarray:
        total, unclaimed = np.zeros(padded.shape, grad.dtype), batch_last(grad).copy()
        for candidate, pixels in zip(candidates, windows.shifts(total, rows)):
            share = unclaimed * (candidate == out)  # in a tie, the first place takes it all
            pixels += share
            unclaimed -= share
        return batch_first(total[windows.inside])

    return batch_first(out), backward
