from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import leanlib as ll
from leanlib import nn, optim


@pytest.mark.parametrize("built_in_between", [False, True])
@pytest.mark.parametrize(
    "listing",
    [
        lambda model: model.parameters(),
        lambda model: [p for p in model.parameters() if p.requires_grad],
        lambda model: [*model[0].parameters(), *model[1].parameters()],
    ],
)
def test_lazy_weights_are_never_left_out_silently(listing, built_in_between):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.LazyLinear(2)), ll.ones(1, 2)
    parameters = listing(model)
    if built_in_between:
        model(x)
    optimizer = optim.SGD(parameters)
    model(x).backward()
    with pytest.raises(RuntimeError, match="LazyLinear was built after.*Call the model"):
        optimizer.step()


def test_lazy_weights_that_are_frozen_or_held_elsewhere_raise_no_alarm():
    model = nn.Sequential(nn.Linear(2, 2), nn.LazyLinear(2), nn.LazyLinear(2, trainable=False))
    first = optim.SGD(model.parameters())
    model(ll.ones(1, 2)).backward()
    second, before = optim.SGD(model[1].parameters()), model[0].bias.tolist()
    first.step(), second.step()
    assert model[0].bias.tolist() != before


@pytest.mark.parametrize("trained_too", [False, True])
def test_another_models_lazy_weights_raise_no_alarm(trained_too):
    lazy, model, x = nn.LazyLinear(2), nn.Linear(2, 2), ll.ones(1, 2)
    assert lazy.parameters() == []
    optimizer, before = optim.SGD(model.parameters(), lr=1), model.bias.data.copy()
    output = lazy(x)
    if trained_too:
        output.backward()
    model(x).backward()
    optimizer.step()
    np.testing.assert_allclose(model.bias.data, before - 1)


@pytest.mark.parametrize(
    "hide",
    [lambda x: {x}, lambda x: deque([x]), SimpleNamespace, lambda x: SimpleNamespace(step=x), None],
)
def test_a_weight_out_of_sight_stops_training_and_saving(hide, tmp_path):
    inner = nn.Linear(2, 2)

    class Hiding(nn.Linear):
        held = None if hide else inner

        def __init__(self):
            super().__init__(2, 2)
            if hide:
                self.held = hide(layer=inner) if hide is SimpleNamespace else hide(inner)

    model = Hiding()
    optimizer = optim.SGD(model.parameters())
    model(ll.ones(1, 2)).backward()
    optimizer.step()  # nothing is lost while it takes no part
    inner(model(ll.ones(1, 2))).backward()
    with pytest.raises(RuntimeError, match="Hiding.held.* neither learned nor saved"):
        optimizer.step()
    with pytest.raises(ValueError, match="Hiding.held"):
        model.save(tmp_path / "model")


def test_a_model_may_hold_its_own_optimizer(tmp_path):
    model = nn.Linear(2, 2)
    model.optimizer = optim.SGD([model.weight])
    model.parameters()
    model(ll.ones(1, 2)).backward()
    optim.SGD([model.weight]).step()
    model.save(tmp_path / "model")
    assert ll.equal(ll.load_model(tmp_path / "model").weight, model.weight)


def test_two_models_may_share_a_loss_while_only_one_is_trained():
    lazy, model = nn.LazyLinear(1), nn.Linear(2, 2)
    assert lazy.parameters() == []
    optimizer, before = optim.SGD(model.parameters()), model.bias.tolist()
    both = model.parameters()
    both += lazy.parameters()
    joint = optim.SGD(both)
    lazy(model(ll.ones(1, 2))).backward()
    optimizer.step()
    assert model.bias.tolist() != before
    with pytest.raises(RuntimeError, match="LazyLinear was built after"):
        joint.step()
