"""What people write compiles, and gives torch's outputs and gradients."""

import pytest
import torch
from agreement import REGISTERS, assert_agrees, planned_for
from hypothesis import given, settings
from hypothesis import strategies as st
from published_cells import CELLS, plain_loop
from torch import nn
from torch.nn import functional


@pytest.mark.parametrize("kind", [*CELLS, nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_published_cells_agree_with_torch(kind):
    cell, xs = kind(3, 10), torch.randn(19, 21, 3)
    assert_agrees(cell, xs[:6], tolerance=1e-4)
    with torch.no_grad():
        state = plain_loop(cell, xs[:2])[1]
    assert_agrees(cell, xs, state, tolerance=1e-3)


def overwrite(a, b, cell):
    result = a * 1
    result[:, 1::2] = b[:, ::2]
    result[:, :3] *= 2
    return result


def grid(a):
    return a.view(-1, 2, 3)


ACTIVATIONS = """relu relu6 leaky_relu elu selu celu gelu silu mish softplus softsign logsigmoid
hardtanh hardswish hardsigmoid tanhshrink tanh sigmoid"""
OPERATIONS = {
    "add": lambda a, b, cell: torch.add(a, b, alpha=0.5),
    "rsub": lambda a, b, cell: 1 - a - b,
    "mul": lambda a, b, cell: a * b,
    "div": lambda a, b, cell: a / (2 + b.abs()),
    "linear": lambda a, b, cell: functional.linear(a, cell.w, cell.v),
    "matmul": lambda a, b, cell: a @ cell.w + b @ cell.w.T,
    "left matmul": lambda a, b, cell: torch.mm(cell.w, a.t()).t(),
    "sliced weight": lambda a, b, cell: a[:, 1:4] @ cell.w[::2],
    "built weight": lambda a, b, cell: a @ (cell.w.softmax(0) * cell.v + torch.diag(cell.v)),
    "rows": lambda a, b, cell: (grid(a) @ cell.w[:3, :3]).flatten(1),
    "matrix vector": lambda a, b, cell: b * (a @ cell.v)[:, None],
    "addmm": lambda a, b, cell: torch.addmm(b, a, cell.w, beta=0.5, alpha=2),
    "bmm": lambda a, b, cell: (grid(a) @ grid(b).mT @ grid(a)).reshape(-1, 6) / 4,
    "transpose": lambda a, b, cell: grid(a).transpose(1, 2).reshape(-1, 6),
    "cat": lambda a, b, cell: torch.cat([a[:, 4:], cell.v[:1].expand(len(a), 1), b[:, 1:4]], 1),
    "flip": lambda a, b, cell: a.flip(1),
    "roll": lambda a, b, cell: torch.roll(a, 2, -1),
    "pad": lambda a, b, cell: functional.pad(a, (2, -2), value=0.5),
    "overwrite": overwrite,
    "detach": lambda a, b, cell: a.detach() * b + a.data,
    "where": lambda a, b, cell: torch.where((a > 0.1) & ~(b >= 0.3) | (b < -1), a, -b),
    "masked fill": lambda a, b, cell: a.masked_fill(b > 0.2, 0.7),
    "clamp": lambda a, b, cell: a.clamp(-0.4, 0.6) + b.clamp_min(0.1),
    "minimum": lambda a, b, cell: torch.minimum(a, b + 0.1),
    "softmax": lambda a, b, cell: grid(a).softmax(1).flatten(1) + b.log_softmax(-1),
    "logsumexp": lambda a, b, cell: a - b.logsumexp(1, keepdim=True),
    "max": lambda a, b, cell: (
        a * (b + cell.v).max(1, keepdim=True).values - b.amin(1, keepdim=True)
    ),
    "mean": lambda a, b, cell: a - b.mean(1, keepdim=True) + (a + cell.v).std(1, keepdim=True),
    "norm": lambda a, b, cell: a / (1 + b.norm(dim=1, keepdim=True)),
    "layer norm": lambda a, b, cell: functional.layer_norm(a + cell.v, [6], cell.v),
    "group norm": lambda a, b, cell: functional.group_norm(a + cell.v, 2),
    "cosine": lambda a, b, cell: a * functional.cosine_similarity(a, b + cell.v)[:, None],
    "remainder": lambda a, b, cell: (a * 0.1 + 2.5) % 2 + torch.fmod(b * 0.1 - 2.5, 2),
    "cumsum": lambda a, b, cell: a.cumsum(1) / 3,
    "glu": lambda a, b, cell: functional.glu(torch.cat([a, b], 1)),
    "power": lambda a, b, cell: (a.abs() + 1) ** cell.v.sigmoid() + 2 ** b.tanh() - a.tanh() ** 3,
    "logs": lambda a, b, cell: (a * a).log1p() + (1 + b * b).log() - (-a * a).expm1(),
    "roots": lambda a, b, cell: (1 + a * a).rsqrt() + (1 + b * b).sqrt().reciprocal(),
    "waves": lambda a, b, cell: a.sin() * b.cos() + a.erf(),
    "prelu": lambda a, b, cell: functional.prelu(a, cell.v),
    "tanh gelu": lambda a, b, cell: functional.gelu(a, approximate="tanh"),
    **{
        name: lambda a, b, cell, name=name: getattr(functional, name)(a)
        for name in ACTIVATIONS.split()
    },
}


class Recipe(nn.Module):
    """Each line is an operation and the two earlier values that it takes."""

    def __init__(self, lines):
        super().__init__()
        self.lines = lines
        self.w, self.v = nn.Parameter(torch.randn(6, 6) / 3), nn.Parameter(torch.randn(6))

    def forward(self, x, state=None):
        values = [x, *(state or (x * 0.5, torch.zeros_like(x)))]
        for name, first, second in self.lines:
            a, b = (values[-1 - pick % len(values)] for pick in (first, second))
            values.append(OPERATIONS[name](a, b, self))
        return (sum(values[3:]) / len(self.lines)).tanh(), values[-1].tanh()


@pytest.mark.parametrize("part", range(6))
def test_every_operation_agrees_with_torch(part):
    names = list(OPERATIONS)[part::6]
    lines = [(name, index + 2, index + 1) for index, name in enumerate(names)]  # each takes x and h
    assert_agrees(Recipe(lines), torch.randn(3, 5, 6))


LINE = st.tuples(st.sampled_from(list(OPERATIONS)), st.integers(0, 6), st.integers(0, 6))


@settings(max_examples=25)
@given(
    st.lists(LINE, min_size=1, max_size=6),
    st.integers(1, 40),
    st.integers(1, 35),
    st.sampled_from(list(REGISTERS)),
)
def test_random_steps_agree_with_torch(lines, steps, rows, kind):
    torch.manual_seed(0)
    with planned_for(kind):
        assert_agrees(Recipe(lines), torch.randn(min(steps, 4), rows, 6), tolerance=5e-4)


@pytest.mark.parametrize("kind", REGISTERS)
@pytest.mark.parametrize("rows", [3, 32])
def test_values_narrower_than_a_cache_line_leave_their_neighbours_alone(kind, rows):
    with planned_for(kind):
        assert_agrees(Recipe([("add", 0, 1), ("matrix vector", 0, 0)]), torch.randn(3, rows, 6))
        assert_agrees(nn.LSTMCell(1, 1), torch.randn(3, rows, 1))


@pytest.mark.parametrize(("inputs", "hidden"), [(1, 1), (1, 2), (7, 13), (33, 50)])
def test_any_width_and_a_length_past_the_chunks_of_weight_gradients(inputs, hidden):
    assert_agrees(nn.GRUCell(inputs, hidden), torch.randn(70, 33, inputs))


class Kinks(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.ones(4))

    def forward(self, x, _=None):
        a = x * self.w
        smooth = functional.softplus(a) + functional.elu(a) + functional.logsigmoid(a)
        kinked = a.relu() + 2 * a.abs() + 3 * a.clamp(min=0) + 5 * torch.maximum(a, -a * 0)
        kinked = kinked + 7 * a.clamp(max=0) + 11 * a.clamp(-a.abs() * 0, torch.ones(4))
        return (
            smooth
            + kinked
            + functional.relu6(a)
            + a.norm(dim=1, keepdim=True)
            + a.amax(1, keepdim=True)
        )


def test_gradients_are_torchs_at_kinks_and_far_out():
    xs = torch.tensor([[[0.0, 0, 0, 0], [200, -200, 200, 0]]])
    assert_agrees(Kinks(), xs)
