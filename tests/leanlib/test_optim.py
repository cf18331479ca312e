import pickle

import numpy as np
import pytest

import leanlib as ll
from leanlib import nn, optim
from leanlib.training import fit

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.05, "momentum": 0.8, "dampening": 0.1, "weight_decay": 0.02}),
    ("SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.7, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "weight_decay": 0.3}),
]


@pytest.mark.parametrize("name, settings", OPTIMIZERS)
def test_a_hundred_steps_match_pytorch(torch, name, settings):
    start, results = np.random.default_rng(0).normal(size=(3, 3)), []
    for library in (ll, torch):
        weight, scalar = (library.tensor(a, requires_grad=True) for a in (start, start[0, 0]))
        optimizer = getattr(library.optim, name)([weight, scalar], **settings)
        for step in range(100):
            optimizer.zero_grad()
            shift = scalar if step % 3 else 1  # some steps leave a parameter without a gradient
            (((weight @ weight).tanh() - shift) ** 2).mean().backward()
            optimizer.step()
        results.append([*weight.flatten().tolist(), scalar.item()])
    np.testing.assert_allclose(*results, rtol=1e-9)


@pytest.mark.parametrize("name, settings", OPTIMIZERS)
def test_resumed_training_is_identical_to_unbroken_training(name, settings, tmp_path):
    x, y = ll.randn(40, 3).data, np.arange(40) % 2
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.2), nn.Linear(4, 2))
    optimizer = getattr(optim, name)(model.parameters(), **settings)
    fit(model, x, y, epochs=2, optimizer=optimizer)
    ll.save(
        {"optimizer": optimizer.state_dict(), "random": ll.random.get_state()}, tmp_path / "rest"
    )
    model.save(tmp_path / "model")
    unbroken = fit(model, x, y, epochs=2, optimizer=optimizer)

    rest = ll.load(tmp_path / "rest")
    ll.random.set_state(rest["random"])
    resumed = ll.load_model(tmp_path / "model")
    optimizer = getattr(optim, name)(resumed.parameters(), lr=1)
    optimizer.load_state_dict(rest["optimizer"])
    assert fit(resumed, x, y, epochs=2, optimizer=optimizer) == unbroken
    np.testing.assert_equal(resumed.state_dict(), model.state_dict())


def test_state_for_another_optimizer_or_other_weights_is_refused():
    saved = optim.Adam(nn.Linear(2, 3).parameters()).state_dict()
    with pytest.raises(ValueError, match="Adam, but this has SGD"):
        optim.SGD(nn.Linear(2, 3).parameters()).load_state_dict(saved)
    with pytest.raises(ValueError, match=r"\[2, 3\].*\[3, 3\]"):
        optim.Adam(nn.Linear(3, 3).parameters()).load_state_dict(saved)


def test_a_tied_weight_is_stepped_once_and_a_frozen_one_not_at_all():
    tied, frozen = nn.Parameter([1.0]), nn.Parameter([1.0])
    optimizer = optim.SGD([tied, tied, frozen], lr=0.25)
    (tied + frozen).backward()
    frozen.requires_grad = False
    optimizer.step()
    assert (tied.item(), frozen.item()) == (0.75, 1)


def test_an_optimizer_is_pickled_along_with_its_model():
    model = nn.Sequential(nn.Linear(2, 2), nn.LazyLinear(1))
    model, optimizer = pickle.loads(pickle.dumps((model, optim.Adam(model.parameters()))))
    assert optimizer.params[0] is model[0].weight


def test_a_gradient_or_a_rate_set_by_hand_may_be_of_any_number_type():
    weight = nn.Parameter([1.0])
    weight.grad = np.array([2])
    optim.SGD([weight], lr=np.array(0.25)).step()
    assert weight.item() == 0.5
