import numpy as np
import pytest

import leanlib as ll
from leanlib import Tensor, nn
from leanlib.nn import functional as F
from tests.leanlib.habits import Gain


def square_with(backward):
    @ll.op
    def square(x):
        return x * x, lambda grad: backward(x, grad)

    return square


@pytest.mark.parametrize(
    "backward",
    [
        lambda x, grad: 2 * x,
        lambda x, grad: 2.001 * x * grad,
        lambda x, grad: (2 * x * grad).T,
        lambda x, grad: 2 * x * grad * (np.arange(16).reshape(4, 4) != 7),
        lambda x, grad: x * np.nan,
    ],
)
def test_a_wrong_gradient_is_caught_and_its_input_named(backward):
    def function(a, b):
        return F.softmax(a + square_with(backward)(b))

    inputs = ll.randn(4, 4).data, ll.randn(4, 4).data
    with pytest.raises(AssertionError, match="input 1 is wrong"):
        ll.gradcheck(function, inputs)
    assert ll.gradcheck(function, *inputs, raise_exception=False) is False


def test_a_weight_read_as_data_is_named():
    class Cut(nn.Linear):
        def forward(self, x):
            return x @ self.weight + self.bias.data

    with pytest.raises(AssertionError, match="layers.0.bias never arrives"):
        ll.gradcheck(nn.Sequential(Cut(3, 2)), ll.randn(4, 3))


def test_a_layer_with_randomness_and_buffers_passes_and_is_left_as_it_was():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), Gain(4))
    x = ll.randn(5, 3, requires_grad=True)
    before, random_state = model.state_dict(), ll.random.get_state()
    assert ll.gradcheck(model, x)
    for path, array in model.state_dict().items():
        np.testing.assert_array_equal(array, before[path], strict=True)
    assert ll.random.get_state() == random_state
    assert x.dtype == np.float32 and all(t.grad is None for t in (x, *model.parameters()))


def test_weights_in_a_closure_get_no_gradient_from_the_check():
    layer = nn.Linear(3, 2)
    assert ll.gradcheck(lambda x: [layer(x), x * 2], np.ones((2, 3)))
    assert layer.weight.grad is None


def test_a_large_output_or_a_nearby_kink_is_no_false_alarm():
    assert ll.gradcheck(lambda x: x + 1e7, np.ones(5))
    assert ll.gradcheck(F.relu, np.full(5, 1e-7))


def test_the_number_of_passes_does_not_grow_with_the_input():
    passes = []
    ll.gradcheck(lambda x: passes.append(1) or x.tanh(), ll.randn(100, 100).data)
    assert len(passes) == 3


def test_arrays_inside_a_list_are_checked_even_under_no_grad():
    inputs = 2.0, [np.ones(2), np.ones(2)]
    with ll.no_grad():
        assert ll.gradcheck(lambda scale, xs: scale * xs[0] * xs[1], inputs)
    with pytest.raises(AssertionError, match="input 2 never arrives"):
        ll.gradcheck(lambda scale, xs: scale * xs[0] * xs[1].detach(), inputs)


def test_nothing_to_check_is_an_error_not_a_pass():
    with pytest.raises(ValueError, match="requires_grad"):
        ll.gradcheck(ll.exp, Tensor([1.0]))


def test_your_own_op_may_take_a_buffer_that_forward_has_just_moved():
    @ll.op
    def scaled(x, scale):
        return x * scale, lambda grad: (grad * scale, None)

    class Growing(nn.Module):
        def __init__(self):
            self.register_buffer("scale", ll.ones(2))

        def forward(self, x):
            self.scale.data *= 2
            return scaled(x, self.scale)

    layer = Growing()
    assert ll.gradcheck(layer, np.ones(2)) and layer.scale.tolist() == [1, 1]
