"""The steps around a layer's `forward`. `Module._run` takes them in order."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from leanlib.errors import add_context
from leanlib.graph import clock
from leanlib.methods import TensorMethods
from leanlib.nested import leaves, map_leaves
from leanlib.nn import state
from leanlib.tensors import Tensor

if TYPE_CHECKING:
    from leanlib.nn.module import Module

# The model that is now running, if any, and when it was called.
outermost: ContextVar[Any] = ContextVar("outermost", default=None)


def placeholder_in(args: tuple, kwargs: dict[str, Any]) -> Any:
    """A placeholder from nn.Input, if there is one among the arguments."""
    return next((x for x in leaves((args, kwargs)) if hasattr(x, "record_layer")), None)


def as_inputs(layer: Module, args: tuple, kwargs: dict[str, Any]) -> Any:
    """A raw array becomes a tensor that does not widen the weights. No input becomes a weight."""

    def convert(value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiub":
            return value
        if value.dtype != np.float64:
            return Tensor(value)
        dtypes = [weight.dtype for _, weight in state.unique(layer, "parameter")]
        dtypes += [module.dtype for module in layer.modules() if not module.built]
        return Tensor(value, dtype=max(dtypes, default=None))

    given = {x for x in leaves((args, kwargs)) if isinstance(x, Tensor) and x._is_weight}
    if given:
        given -= {weight for _, weight in state.unique(layer, "parameter")}
        for module in layer.modules():
            kept = {x for x in leaves(vars(module)) if isinstance(x, Tensor)}
            module._inputs = module._inputs & kept | given
    return map_leaves(convert, (args, kwargs))


def begin(layer: Module) -> bool:
    """Drop the losses of an earlier pass. Returns whether this is the outermost layer."""
    running = outermost.get()
    if is_outermost := running is None:
        outermost.set(running := (layer, next(clock)))
    if layer._called_at != running[1]:
        object.__setattr__(layer, "_called_at", running[1])
        layer._losses.clear()
    return is_outermost


def build(layer: Module, forward: Callable, args: tuple, kwargs: dict[str, Any]) -> None:
    """`build(self, shape)` gets the first input's shape; `build(self, a, b)` gets two."""
    if not hasattr(layer.build, "__wrapped__"):  # the layer sets `built` for its own purposes
        return
    if forward.__name__ == "__call__" and hasattr(layer.forward, "__wrapped__"):
        return  # its own __call__ may change the input on the way to forward
    inputs = args or tuple(kwargs[name] for name in _names(forward)[0] if name in kwargs)
    signature = inspect.getfullargspec(inspect.unwrap(layer.build))
    layer.build(*_shapes(inputs if signature.varargs else inputs[: len(signature.args) - 1]))


def in_the_mode_asked_for(layer: Module, forward: Callable, args: tuple, kwargs: dict) -> Any:
    """Run `forward` in the caller's `training`, if any. It receives the mode if it takes it."""
    (names, positional), training = _names(forward), kwargs.pop("training", None)
    if "training" in positional[: len(args)]:
        training = args[positional.index("training")]
    elif "training" in names:
        kwargs["training"] = layer.training if training is None else training
    with nullcontext() if training is None else mode(layer, bool(training)):
        return forward(layer, *args, **kwargs)


@contextmanager
def mode(layer: Module, training: bool) -> Iterator[None]:
    """Put a layer and all that is in it into one mode for a while."""
    before, modes = layer.training, [(module, module.training) for module in layer.modules()]
    layer.train(training)
    try:
        yield
    finally:
        layer.train(before)  # reaches sublayers that were built in the meantime
        for module, was_training in modes:
            module.training = was_training


def name_the_layer(error: Any, layer: Module, args: tuple) -> None:
    """Add the innermost layer to an error's message, with its place and what it received."""
    if hasattr(error, "layer_name"):
        return
    error.layer_name, (model, _) = type(layer).__name__, outermost.get()
    paths = [path for path, module in model.named_modules() if module is layer and path]
    place = f" at {paths[0]} of {type(model).__name__}" if paths else ""
    shapes = [str(x.shape) for x in leaves(args) if isinstance(x, Tensor)]
    received = f", which received shape {' and '.join(shapes)}" if shapes else ""
    add_context(error, f"in the layer {error.layer_name}{place}{received}")


def wrap_methods(cls: Any, base: type) -> None:
    """Wrap the methods that you write, so that they act alike however they are reached."""

    def is_new(name: str) -> bool:  # from the class itself or a mixin, and not from another layer
        owner = next((each for each in cls.__mro__ if name in vars(each)), base)
        is_its_own = owner is cls or not issubclass(owner, base)
        return is_its_own and inspect.isfunction(vars(owner).get(name))

    if is_new("call") and not is_new("forward"):
        cls.forward = cls.call
    for name in filter(is_new, ("forward", "call", "__call__")):
        setattr(cls, name, _through_run(getattr(cls, name), base))
    for name in filter(is_new, ("__init__", "build")):
        setattr(cls, name, _then_options(getattr(cls, name), is_build=name == "build"))


def _through_run(forward: Callable[..., Any], base: Any) -> Callable[..., Any]:
    wants_mode = "training" in _names(forward)[0]

    @functools.wraps(forward)
    def run(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        return base._run(self, forward, wants_mode, args, kwargs)

    return run


def _then_options(make: Callable[..., None], is_build: bool) -> Callable[..., None]:
    """What `__init__` or `build` makes follows the layer's `trainable`, `dtype` and mode."""

    @functools.wraps(make)
    def run(self: Module, /, *args: Any, **kwargs: Any) -> None:
        older = {id(module) for module in self.modules()} if is_build else set()
        try:
            make(self, *args, **kwargs)
        except BaseException:
            self.built = self.built and not is_build
            raise
        state.note_contained(self, vars(self))
        if is_build:
            self.built, self._build_shapes = True, _shapes((*args, *kwargs.values()))
            for module in self.modules():
                if not self.training and id(module) not in older:
                    module.training = False
        if not self._trainable:
            self.trainable = False
        if self._dtype is not None:
            self.to(self._dtype)

    return run


@functools.lru_cache(maxsize=256)
def _names(method: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """All that a method takes after `self`, and those of them that it takes by position."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return [p.name for p in parameters], [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]


def _shapes(inputs: Any) -> Any:
    return map_leaves(lambda x: x.shape if isinstance(x, TensorMethods | np.ndarray) else x, inputs)
