"""A made-up exercise, checked once in the process that kernels are copied from.

Python and the checker fill their caches on first use. Each kernel would otherwise pay for that.
"""

import sys
from pathlib import Path

from grader.exercises import Case, Exercise, load_declarations
from grader.runner.sandbox.kernel import Kernel

warm_up_exercise = Exercise(
    "warm-up",
    cases=[Case((2, 3), width=3), Case((2, 4, 5), width=5)],
    weights=lambda width: {"gain": (width,)},
    forward=lambda x, gain: x.mean(axis=-1, keepdims=True) * gain,
    hints=[],
)

ANSWER = """\
import leanlib as ll
class WarmUp(ll.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = ll.nn.Parameter(ll.ones(width))
    def forward(self, x):
        return {}.mean(axis=-1, keepdims=True) * self.gain
check("warm-up", WarmUp)
"""


def warm_kernel() -> Kernel:
    kernel = Kernel()
    load_declarations(Path(__file__))
    streams = sys.stdin, sys.stdout, sys.stderr  # each cell replaces them
    for right_or_wrong in ("x", "x", "x.exp()", "x.detach()", "x[0, 0, 0]"):
        kernel.run(ANSWER.format(right_or_wrong), real_check=True, secret=0)
    kernel.run("", clear=[])
    sys.stdin, sys.stdout, sys.stderr = streams
    return kernel
