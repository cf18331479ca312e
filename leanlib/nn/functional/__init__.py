"""Layers as plain functions, without state. Import it as `F`."""

from leanlib.methods.arguments import as_function
from leanlib.nn.functional import activations, attention, convolution, dense, losses
from leanlib.nn.functional.activations import gelu, leaky_relu, silu
from leanlib.nn.functional.convolution import max_pool2d, pad
from leanlib.nn.functional.dense import dropout
from leanlib.nn.functional.normalization import layer_norm, normalize
from leanlib.ops import relu, sigmoid, tanh
from leanlib.tensors import Tensor

softmax, log_softmax = Tensor.softmax, Tensor.log_softmax
linear, conv2d = as_function(dense.linear), as_function(convolution.conv2d)
embedding, one_hot = as_function(dense.embedding), as_function(dense.one_hot)
cross_entropy, mse_loss = as_function(losses.cross_entropy), as_function(losses.mse_loss)
softplus = as_function(activations.softplus)
scaled_dot_product_attention = as_function(attention.attention, "scaled_dot_product_attention")
binary_cross_entropy_with_logits = as_function(
    losses.binary_cross_entropy, "binary_cross_entropy_with_logits"
)

__all__ = [
    "binary_cross_entropy_with_logits", "conv2d", "cross_entropy", "dropout", "embedding", "gelu",
    "layer_norm", "leaky_relu", "linear", "log_softmax", "max_pool2d", "mse_loss", "normalize",
    "one_hot", "pad", "relu", "scaled_dot_product_attention", "sigmoid", "silu", "softmax",
    "softplus", "tanh",
]  # fmt: skip
