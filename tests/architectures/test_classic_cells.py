"""rnn, lstm and gru against torch.nn, and their options against the equations in NumPy."""

import itertools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from torch import nn
from torch.testing import assert_close

from runner import InputError

FUNCTIONS = {
    "tanh": np.tanh,
    "sigmoid": expit,
    "relu": lambda x: np.maximum(x, 0),
    "linear": lambda x: x,
    "hard_sigmoid": lambda x: np.interp(x, [-3, 3], [0, 1]),
}


def arrays(*tensors):
    return [tensor.detach().numpy() for tensor in tensors]


def as_torch_weights(cell):
    affines = [cell.gates, cell.candidate] if hasattr(cell, "gates") else [cell.affine]
    weights = {
        "weight_ih_l0": torch.cat([affine.input for affine in affines]),
        "weight_hh_l0": torch.cat([affine.recurrent for affine in affines]),
    }
    if affines[0].bias is not None:
        weights["bias_ih_l0"] = torch.cat([affine.bias for affine in affines])
        weights["bias_hh_l0"] = torch.zeros_like(weights["bias_ih_l0"])
    if hasattr(cell, "inner_bias"):
        weights["bias_hh_l0"] = torch.cat([torch.zeros(8), cell.inner_bias])
    return weights


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(
    ("name", "parameters", "stock"),
    [
        ("rnn", {}, nn.RNN(3, 4)),
        ("rnn", {"activation": "relu"}, nn.RNN(3, 4, nonlinearity="relu")),
        ("birnn", {}, nn.RNN(3, 4)),
        ("lstm", {}, nn.LSTM(3, 4)),
        ("lstm", {"bias": False}, nn.LSTM(3, 4, bias=False)),
        ("gru", {}, nn.GRU(3, 4)),
    ],
)
def test_outputs_and_gradients_equal_torch_nn(make, unroll, xs, name, parameters, stock, fused):
    cell = make(name, **parameters)
    ours = cell.fused(xs, cell.initial_state(xs[0]))[0] if fused else unroll(cell, xs)
    theirs = torch.func.functional_call(stock, as_torch_weights(cell), xs)[0]
    assert_close(ours, theirs)
    leaves = [xs, *cell.parameters()]
    assert_close(*(torch.autograd.grad(outputs.sin().sum(), leaves) for outputs in (ours, theirs)))


@pytest.mark.parametrize("name", ["rnn", "lstm", "gru"])
def test_a_fused_layer_goes_on_from_the_state_it_returned(make, unroll, xs, name):
    cell = make(name)
    first, state = cell.fused(xs[:3], cell.initial_state(xs[0]))
    assert_close(torch.cat([first, cell.fused(xs[3:], state)[0]]), unroll(cell, xs))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("rnn", {"activation": "sigmoid"}),
        ("rnn", {"delays": 2}),
        ("rnn", {"feedback": True}),
        ("lstm", {"peephole": True}),
        ("lstm", {"coupled": True}),
        ("lstm", {"output_gate": False}),
        ("lstm", {"activation": "relu"}),
        ("lstm", {"gate_activation": "hard_sigmoid"}),
        ("gru", {"reset_after": False}),
    ],
)
def test_a_variant_that_torch_lacks_is_not_fused(make, xs, name, parameters):
    cell = make(name, **parameters)
    assert cell.fused(xs, cell.initial_state(xs[0])) is None


def test_rnn_gradients_are_those_of_backpropagation_through_time(make, unroll, xs):
    cell = make("rnn")
    outputs = unroll(cell, xs)
    (outputs.square().sum() / 2).backward()
    x, h, u = arrays(xs, outputs, cell.affine.recurrent)
    before = np.concatenate([np.zeros_like(h[:1]), h[:-1]])
    deltas, later = np.zeros_like(h), 0
    for t in reversed(range(len(h))):
        deltas[t] = (h[t] + later) * (1 - h[t] ** 2)
        later = deltas[t] @ u
    assert_allclose(cell.affine.input.grad, np.einsum("tbi,tbj->ij", deltas, x))
    assert_allclose(cell.affine.recurrent.grad, np.einsum("tbi,tbj->ij", deltas, before))
    assert_allclose(cell.affine.bias.grad, deltas.sum((0, 1)))


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize(("delays", "lags"), [(1, [1]), (2, [1, 2]), ((1, 4), [1, 4]), ((3,), [3])])
def test_rnn_with_delays_and_feedback(make, unroll, xs, activation, delays, lags):
    cell = make("rnn", activation=activation, delays=delays, feedback=True)
    ys = xs[..., :2].cos()
    x, y, w, u, b, v = arrays(xs, ys, *cell.parameters())
    h = {}
    for t in range(len(x)):
        blocks = zip(lags, np.split(u, len(lags), axis=1), strict=True)
        past = sum(h[t - lag] @ block.T for lag, block in blocks if t >= lag)
        h[t] = FUNCTIONS[activation](x[t] @ w.T + past + y[t] @ v.T + b)
    assert cell.feeds_back
    assert_allclose(unroll(cell, xs, ys).detach(), list(h.values()))


GATE_SETS = [
    {"input_gate": i, "forget_gate": f, "output_gate": o, "peephole": peephole}
    for i, f, o, peephole in itertools.product([True, False], repeat=4)
    if i or f or o or not peephole
]


@pytest.mark.parametrize(
    "options",
    [
        *GATE_SETS,
        {"coupled": True},
        {"coupled": True, "peephole": True},
        {"activation": "relu", "gate_activation": "hard_sigmoid"},
    ],
    ids=str,
)
def test_lstm_variants(make, unroll, xs, options):
    cell = make("lstm", **options)
    squash = FUNCTIONS[options.get("activation", "tanh")]
    sigma = FUNCTIONS[options.get("gate_activation", "sigmoid")]
    has_i = options.get("input_gate", True) and not options.get("coupled")
    has_f, has_o = options.get("forget_gate", True), options.get("output_gate", True)
    x, w, u, b = arrays(xs, *cell.affine.parameters())
    peep = dict.fromkeys("ifo", 0) | {k: arrays(v)[0] for k, v in cell.peephole.items()}
    assert len(cell.peephole) == options.get("peephole", False) * (has_i + has_f + has_o)
    h, c, expected = np.zeros((2, 4)), np.zeros((2, 4)), []
    for step in x:
        rows = iter(np.split(step @ w.T + h @ u.T + b, 1 + has_i + has_f + has_o, axis=1))
        i = sigma(next(rows) + peep["i"] * c) if has_i else 1
        f = sigma(next(rows) + peep["f"] * c) if has_f else 1
        c = f * c + (1 - f if options.get("coupled") else i) * squash(next(rows))
        h = (sigma(next(rows) + peep["o"] * c) if has_o else 1) * squash(c)
        expected.append(h)
    assert_allclose(unroll(cell, xs).detach(), expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"coupled": True, "forget_gate": False}, "coupled"),
        ({"coupled": True, "input_gate": False}, "coupled"),
        ({"forget_bias": 1, "bias": False}, "forget_bias"),
        ({"forget_bias": 1, "forget_gate": False}, "forget_bias"),
        (GATE_SETS[-1] | {"peephole": True}, "peephole"),
        (GATE_SETS[-1] | {"gate_activation": "tanh"}, "gate_activation"),
    ],
)
def test_lstm_refuses_options_that_contradict(make, options, cause):
    with pytest.raises(InputError, match=cause):
        make("lstm", **options)


def test_lstm_has_one_bias_vector(make):
    assert sum(weight.numel() for weight in make("lstm").parameters()) == 128


def test_chrono_spreads_memories_over_the_horizon(make):
    lstm = make("lstm", 3, 200, scramble=False, horizon=100)
    gru = make("gru", 3, 200, scramble=False, horizon=100)
    write, keep, *rest = lstm.affine.bias.chunk(4)
    assert_close(write, -keep)
    assert not torch.cat(rest).any()
    for bias in (keep, gru.gates.bias[200:]):
        memory = 1 / (1 - torch.sigmoid(bias))
        assert 2 <= memory.min() < 10
        assert 90 < memory.max() <= 100


@pytest.mark.parametrize(
    ("init", "given", "expected"), [("keras", None, 1), ("torch", None, 0), ("keras", 3, 3)]
)
def test_forget_bias_after_a_scheme(make, init, given, expected):
    cell = make("lstm", forget_bias=given)
    cell.affine.bias.data.zero_()
    cell.adjust(init)
    assert cell.affine.bias.tolist() == [0] * 4 + [expected] * 4 + [0] * 8


def test_gru_with_the_reset_before_the_product(make, unroll, xs):
    cell = make("gru", reset_after=False)
    x, wg, ug, bg, w, u, b = arrays(xs, *cell.parameters())
    h, expected = np.zeros((2, 4)), []
    for step in x:
        r, z = np.split(expit(step @ wg.T + h @ ug.T + bg), 2, axis=1)
        h = z * h + (1 - z) * np.tanh(step @ w.T + (r * h) @ u.T + b)
        expected.append(h)
    assert_allclose(unroll(cell, xs).detach(), expected)
