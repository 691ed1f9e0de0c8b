"""What defines each network whose memory, or whose gradient, stops somewhere."""

import pytest
import torch
from torch.nn.functional import conv1d, pad
from torch.testing import assert_close


def reach(outputs, inputs):
    """The steps of `inputs` that the last output has a gradient for."""
    (gradient,) = torch.autograd.grad(
        outputs[-1].sum(), inputs, retain_graph=True, materialize_grads=True
    )
    return [t for t, step in enumerate(gradient) if step.any()]


@pytest.fixture
def ys(xs):
    return xs[..., :2].detach().cos().requires_grad_()


def test_elman_computes_what_an_rnn_does_but_no_gradient_crosses_its_context(make, unroll, xs):
    elman, rnn = unroll(make("elman"), xs), unroll(make("rnn"), xs)
    assert_close(elman, rnn)
    assert reach(elman, xs) == [6]
    assert reach(rnn, xs) == [*range(7)]


@pytest.mark.parametrize("mu", [0, 0.5, 0.9])
def test_jordan_reads_a_fading_sum_of_its_outputs_that_no_gradient_crosses(
    make, unroll, xs, ys, mu
):
    cell = make("jordan", mu=mu)
    w, u, b = cell.parameters()
    memory = sum(mu**age * y for age, y in enumerate(ys.flip(0)))
    outputs = unroll(cell, xs, ys)
    assert_close(outputs[-1], torch.tanh(xs[-1] @ w.T + memory @ u.T + b))
    assert reach(outputs, xs) == [6]
    assert reach(outputs, ys) == []


def test_mlp_reads_the_present_input_alone(make, unroll, xs):
    cell = make("mlp")
    w, b = cell.parameters()
    assert_close(unroll(cell, xs), torch.tanh(xs @ w.T + b))


@pytest.mark.parametrize("window", [1, 3])
def test_tdnn_is_a_causal_convolution(make, unroll, xs, window):
    cell = make("tdnn", window=window)
    w, b = cell.parameters()
    kernel = w.view(4, window, 3).flip(1).transpose(1, 2)
    expected = conv1d(pad(xs.permute(1, 2, 0), (window - 1, 0)), kernel, b).tanh()
    assert_close(unroll(cell, xs), expected.permute(2, 0, 1))


@pytest.mark.parametrize("name", ["tdnn", "cbow"])
def test_the_response_to_an_impulse_ends_with_the_window(make, unroll, xs, name):
    cell, struck = make(name, window=3), xs.detach().clone()
    struck[1] += 1
    changed = (unroll(cell, struck) != unroll(cell, xs)).flatten(1).any(1)
    assert changed.nonzero().flatten().tolist() == [1, 2, 3]


def test_cbow_ignores_order_and_tdnn_does_not(make, unroll, xs):
    shuffled = xs[[0, 1, 2, 6, 3, 5, 4]]
    cbow, tdnn = make("cbow", window=4), make("tdnn", window=4)
    w, b = cbow.parameters()
    assert_close(unroll(cbow, shuffled)[-1], torch.tanh((xs[3:] @ w.T).mean(0) + b))
    assert not torch.allclose(unroll(tdnn, shuffled)[-1], unroll(tdnn, xs)[-1])


def test_narx_reads_its_last_inputs_and_outputs(make, unroll, xs, ys):
    cell = make("narx", inputs=2, outputs=3)
    w, u, b = cell.parameters()
    outputs = unroll(cell, xs, ys)
    seen, said = torch.cat([xs[6], xs[5]], 1), torch.cat([ys[6], ys[5], ys[4]], 1)
    assert_close(outputs[-1], torch.tanh(seen @ w.T + said @ u.T + b))
    assert reach(outputs, ys) == [4, 5, 6]


@pytest.mark.parametrize(
    ("name", "default"),
    [(name, "tanh") for name in ("elman", "jordan", "birnn", "mlp", "cbow", "tdnn", "narx")]
    + [("indrnn", "relu")],
)
def test_the_activation_can_be_chosen(make, unroll, xs, ys, name, default):
    def first_output(cell):
        return unroll(cell, xs, ys if cell.feeds_back else None)[0]

    linear = first_output(make(name, activation="linear"))
    assert_close(first_output(make(name)), getattr(linear, default)())
    assert_close(first_output(make(name, activation="sigmoid")), linear.sigmoid())
