"""One Module for three habits: finding state, building lazily, modes and added losses."""

import copy
import dataclasses

import numpy as np
import pytest

import leanlib as ll
from leanlib import Tensor, nn
from leanlib.training import fit
from tests.leanlib.habits import Gain, Project, Shift, full_model


def names(pairs):
    return [name for name, _ in pairs]


def test_the_three_habits_learn_together():
    model, x = nn.Sequential([Gain(3), Shift(3), Project(2)]), ll.randn(64, 3).data
    history = fit(model, x, (x[:, 0] > 0.5).astype(int), epochs=30, lr=0.1)
    assert history[-1] < history[0] / 4
    assert names(model.named_parameters()) == ["layers.0.gain", "layers.1.shift", "layers.2.w"]
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_state_is_found_through_containers_and_cycles_and_a_tie_is_listed_once():
    model, linear = nn.Module(), nn.Linear(2, 2, bias=False)
    model.parts = {"pair": (linear, [Shift(2)]), 7: Tensor([1.0], requires_grad=True)}
    model.tied, linear.owner = linear.weight, model
    model.cached, model.constant = linear(ll.ones(1, 2)), ll.ones(2)
    paths = ["parts.pair.0.weight", "parts.pair.1.0.shift", "parts.7"]
    assert names(model.named_parameters()) == paths
    assert list(model.state_dict()) == [*paths, "tied"]
    assert names(model.named_children()) == ["parts.pair.0", "parts.pair.1.0"]
    assert model.eval() is model and not linear.training and "Shift(width=2)" in repr(model)


def test_children_are_one_level_deep():
    inner = nn.Sequential(nn.ReLU())
    model = nn.Sequential(inner, inner, nn.Tanh())
    assert model.children() == [inner, model[2]] and len(model.modules()) == 4


def test_a_parameter_is_a_new_leaf():
    source = ll.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(source)
    parameter.data += 1
    assert parameter.is_leaf and parameter.requires_grad and source.tolist() == [2, 2]


def test_a_frozen_weight_is_still_listed_and_saved_and_can_thaw():
    model = nn.Sequential(Shift(2), Project(2))
    model.trainable = False
    model(ll.ones(1, 2))
    assert [p.requires_grad for p in model.parameters()] == [False, False]
    assert len(model.state_dict()) == 2
    model.trainable = True
    assert [p.requires_grad for p in model.parameters()] == [True, True]


def test_base_options_reach_weights_and_sublayers_made_later():
    class Block(nn.Module):
        def __init__(self, **options):
            super().__init__(**options)
            self.parts = [Gain(2)]

        def build(self, input_shape):
            self.parts.append(nn.Linear(2, 2))

        def forward(self, x):
            return x

    block = Block(name="stem", trainable=False, dtype="float64").eval()
    block(ll.ones(1, 2))
    assert block.name == "stem" and not block.parts[1].training
    assert [(p.requires_grad, p.dtype) for p in block.parameters()] == [(False, np.float64)] * 3


def test_a_buffer_stays_a_buffer_whatever_is_assigned():
    layer = Gain(2)
    layer.calls = np.full(1, 3.0)
    assert layer.state_dict()["calls"] == [3]
    layer.calls = on_the_graph = layer.gain.sum(keepdims=True)
    assert layer.buffers()[0] is on_the_graph and names(layer.named_parameters()) == ["gain"]
    layer.register_buffer("mask", [1.0], persistent=False)
    assert names(layer.named_buffers()) == ["calls", "mask"] and "mask" not in layer.state_dict()


def test_a_weight_that_is_not_trainable_is_a_buffer():
    layer = nn.Module()
    layer.total = layer.add_weight((2,), "zeros", trainable=False)
    layer.total.assign_add(ll.ones(2))
    layer.total = layer.total + 1
    layer.trainable = True
    assert layer.parameters() == [] and layer.state_dict()["total"].tolist() == [2, 2]


def test_to_converts_in_place_and_lazy_layers_follow():
    model = nn.Sequential(Gain(2), Project(2))
    model[0].register_buffer("steps", np.array(0))
    gain = model[0].gain
    assert model.to(np.float64).to("cpu") is model
    assert model(ll.ones(1, 2)).dtype == np.float64 and model[0].gain is gain
    assert [a.dtype.name for a in model.state_dict().values()] == [
        *("float64", "float64", "int64", "float64")
    ]


def test_a_raw_float64_array_follows_the_weights():
    x = np.ones((1, 2))
    assert nn.Linear(2, 2)(x).dtype == Project(2)(x).dtype == np.float32
    assert nn.Tanh()(x).dtype == Shift(2)(x).dtype == np.float64


class Counted(nn.Module):
    def __init__(self):
        self.shapes = []

    def build(self, input_shape):
        if input_shape[-1] == 1:
            raise ValueError("too narrow")
        self.shapes.append(input_shape)

    def forward(self, x):
        return x

    def __call__(self, x):
        return self.forward(x)


def test_build_runs_once_even_through_a_custom_call_and_after_a_copy():
    original = Counted()
    layer = copy.deepcopy(original)
    layer(ll.ones(2, 3))
    layer.forward(ll.ones(4, 3))
    twin = copy.deepcopy(layer)
    twin(ll.ones(5, 3))
    assert layer.shapes == twin.shapes == [(2, 3)]
    assert twin.built and not original.built and nn.ReLU().built


def test_built_is_set_by_a_build_that_succeeds_however_it_is_called():
    layer = Counted()
    with pytest.raises(ValueError, match="too narrow"):
        layer(ll.ones(2, 1))
    assert not layer.built
    layer.build((None, 3))
    layer(x=ll.ones(2, 3))
    assert layer.shapes == [(None, 3)]


def test_building_a_container_builds_the_layers_inside():
    model = nn.Sequential(Project(4), nn.ReLU(), Project(2))
    model.build((None, 3))
    assert [weight.shape for weight in model.parameters()] == [(3, 4), (4, 2)]


def test_a_layer_with_several_inputs_and_outputs():
    class Listed(nn.Module):
        def build(self, shapes):
            self.shapes = shapes

        def call(self, inputs):
            return inputs[1], inputs[0]

    class Separate(Listed):
        def build(self, a_shape, b_shape):
            super().build([a_shape, b_shape])

        def call(self, a, b):
            return super().call([a, b])

    a, b, listed, separate = ll.ones(1, 2), ll.ones(1, 3), Listed(), Separate()
    assert listed([a, b])[0] is separate(b=b, a=a)[0] is b
    assert listed.shapes == separate.shapes == [(1, 2), (1, 3)]


class Mode(nn.Module):
    def __init__(self):
        self.dropout = nn.Dropout(1)

    def call(self, x, training=None):
        self.seen = training
        return self.dropout(x)


@pytest.mark.parametrize("training", [True, False])
def test_training_is_handed_down_for_one_call(training):
    layer, x = Mode(), ll.ones(1)
    model = nn.Sequential(Shift(1), nn.Sequential(layer)).train(not training)
    assert model(x, training=training).item() == (not training) and layer.seen is training
    assert model(x).item() == training and layer.seen is not training
    assert layer(x, training).item() == (not training)
    assert model[0](x, training=training).item() == 1


def test_an_override_of_train_hears_from_its_parent():
    class AlwaysTraining(nn.Dropout):
        def train(self, mode=True):
            return super().train(True)

    model = nn.Sequential(AlwaysTraining(), nn.Dropout()).eval()
    assert [layer.training for layer in model] == [True, False]


def test_a_block_may_keep_its_batch_norm_in_eval():
    class Frozen(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[0].eval()
            return self

    block = Frozen(nn.BatchNorm1d(2), nn.Dropout())
    model = nn.Sequential(nn.Sequential(block), nn.Dropout()).eval()
    model(ll.randn(4, 2), training=True)
    assert not block[0].running_mean.any() and not block.training
    assert [layer.training for layer in model.train().modules()] == [*[True] * 3, False, True, True]


@pytest.mark.parametrize("layer, name", [(Gain(2), "gain"), (Shift(2), "shift")])
@pytest.mark.parametrize(
    "change",
    [lambda w: w * 0.5, ll.no_grad()(lambda w: w - 1), Tensor.detach, Tensor.numpy, lambda w: 0.5],
)
def test_a_parameter_is_never_replaced_by_mere_numbers(layer, name, change):
    weight = getattr(layer, name)
    with pytest.raises(TypeError, match=f"{name}.data ="):
        setattr(layer, name, change(weight))
    assert layer.parameters()[0] is weight


@pytest.mark.parametrize("by_name", [False, True])
def test_an_input_that_a_layer_keeps_is_no_parameter(by_name):
    class Keeping(nn.Module):
        def __init__(self):
            self.start, self.history = ll.ones(1, requires_grad=True), []

        def forward(self, x):
            self.last, self.named = x, {"input": x}
            self.history.append(x)
            return x

    layer, x = Keeping(), ll.ones(1, requires_grad=True)
    model = nn.Sequential(layer)
    for given in (x, x * 2, nn.Parameter(x), x * 2, layer.start, x):
        model(x=given) if by_name else model(given)
        assert names(layer.named_parameters()) == ["start"]
    assert layer.last is x and len(copy.deepcopy(model).parameters()) == 1
    layer.last = x
    assert len(layer.parameters()) == 2


def test_a_shared_layer_may_keep_its_owners_weight_and_then_a_result():
    class Keeping(nn.Module):
        def forward(self, x):
            self.last = x
            return x

    class Owner(nn.Module):
        def __init__(self):
            self.keeping, self.query = Keeping(), nn.Parameter([1.0])

        def forward(self, x):
            return self.keeping(x * 2) + self.keeping(self.query)

    owner = Owner()
    assert owner(ll.ones(1)) == owner(ll.ones(1)) == 3 and list(owner.state_dict()) == ["query"]


def test_apply_reaches_children_before_their_owners():
    model, seen = nn.Sequential(nn.Sequential(nn.ReLU(), nn.Tanh()), nn.SiLU()), []
    assert model.apply(seen.append) is model
    assert seen == [model[0][0], model[0][1], model[0], model[1], model]


def test_keras_names_for_the_weights():
    model, twin = (nn.Sequential(nn.Input(3), nn.Dense(2, "relu"), Gain(2)) for _ in range(2))
    model[1].trainable, x = False, ll.randn(5, 3)
    assert [w.shape for w in model.trainable_weights] == [(3, 2), (2,)]
    assert [w.shape for w in model.non_trainable_weights] == [(2,), (1,)]
    twin.set_weights(model.get_weights())
    assert ll.equal(twin(x), (x @ model[0].weight).relu()) and isinstance(twin, nn.Layer)
    twin.trainable_weights = "a layer's own attribute"
    assert twin.trainable_weights == "a layer's own attribute"


def test_losses_are_those_of_the_latest_call():
    class Penalty(nn.Module):
        def forward(self, x):
            self.add_loss(x.sum())
            return x

    class Twice(nn.Module):
        def __init__(self):
            self.penalty = Penalty()

        def forward(self, x, skip=False):
            return x if skip else self.penalty(2 * self.penalty(x))

    model = Twice()
    for value in (1, 5):
        model(ll.full(1, value))
        assert [loss.item() for loss in model.losses] == [value, 2 * value]
    model(ll.ones(1), skip=True)
    assert model.losses == []
    model.penalty(ll.ones(1))
    assert len(model.losses) == 1


def test_a_copy_keeps_ties_and_shares_nothing():
    model = full_model()
    twin = copy.deepcopy(model)
    twin[2].weight.data += 1
    assert twin[4].weight is twin[2].weight and not twin[2].bias.requires_grad
    assert (twin[2].weight.data != model[2].weight.data).all()


def test_layers_written_in_other_python_styles():
    @dataclasses.dataclass
    class Scale(nn.Module):
        factor: float

        def forward(self, x):
            return x * self.factor

    class Doubling:
        def call(self, x):
            return 2 * x

    class Mixed(Doubling, nn.Module):
        pass

    class FromGenerator(nn.Sequential):
        def __init__(self, layers):
            super().__init__(*layers)

    model = copy.deepcopy(FromGenerator(layer for layer in (Scale(3), Mixed())))
    assert model(np.ones(1)).item() == 6 and model.parameters() == []


def test_state_dict_is_a_snapshot_and_loads_into_the_same_tensors():
    layer = Gain(2)
    gain, saved = layer.gain, layer.state_dict()
    gain.data += 1
    layer.load_state_dict(saved)
    assert layer.gain is gain and gain.tolist() == [1, 1]
    assert layer.load_state_dict({"other": 1}, strict=False) == (["gain", "calls"], ["other"])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda state: state.pop("layers.7.bias"), "missing keys.*layers.7.bias"),
        (lambda state: state.update(extra=1), "unexpected keys.*extra"),
        (lambda state: state.update({"layers.7.bias": [1]}), r"layers.7.bias has shape \(1,\)"),
        (lambda state: state["layers.4.weight"].fill(0), "layers.4.weight is tied"),
    ],
)
def test_state_that_does_not_fit_is_named_and_changes_nothing(change, message):
    model, state = full_model(), full_model().state_dict()
    before = model.state_dict()
    change(state)
    with pytest.raises(ValueError, match=message):
        model.load_state_dict(state)
    np.testing.assert_equal(model.state_dict(), before)


@pytest.mark.parametrize("strict", [True, False])
def test_loading_into_an_unbuilt_layer_says_what_to_do(strict):
    with pytest.raises(ValueError, match=r"layers.0 \(Project\) is not built.*call the model"):
        nn.Sequential(Project(2)).load_state_dict({"layers.0.w": np.ones((3, 2))}, strict)


def test_repr_and_summary(capsys):
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3), Project(2))
    model[1].weight, model[0].bias.requires_grad = model[0].weight, False
    assert "  (layers.0): Linear(in_features=3, out_features=3, bias=True)\n" in repr(model)
    model.summary()
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[3:6] == [
        "layers.0 Linear weight (3, 3), bias (3,) 12",
        "layers.1 Linear bias (3,) 3",
        "layers.2 Project not built 0",
    ]
    assert lines[-1] == "15 parameters: 12 trainable, 3 frozen"
