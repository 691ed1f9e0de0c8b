"""What people write compiles, and gives torch's outputs and gradients."""

import pytest
import torch
from agreement import ACROSS, REGISTERS, assert_agrees, planned_for
from hypothesis import given, settings
from hypothesis import strategies as st
from published_cells import CELLS, plain_loop
from random_cells import SMOOTH, Recipe
from torch import nn
from torch.nn import functional

from runner import Scan


@pytest.mark.parametrize("kind", [*CELLS, nn.RNNCell, nn.GRUCell, nn.LSTMCell])
@pytest.mark.parametrize("across", ACROSS)
def test_published_cells_agree_with_torch(kind, across):
    cell, xs = kind(3, 10), torch.randn(19, 21, 3)
    with torch.no_grad():
        state = plain_loop(cell, xs[:2])[1]
    with planned_for(None, across, 2 if across == "units" else None):
        assert_agrees(cell, xs[:6], tolerance=1e-4)
        assert_agrees(cell, xs, state, tolerance=1e-3)


@pytest.mark.parametrize("part", range(6))
def test_every_operation_agrees_with_torch(part):
    names = list(SMOOTH)[part::6]
    lines = [(name, index + 2, index + 1) for index, name in enumerate(names)]  # each takes x and h
    assert_agrees(Recipe(lines), torch.randn(3, 5, 6))


LINE = st.tuples(st.sampled_from(list(SMOOTH)), st.integers(0, 6), st.integers(0, 6))


@settings(max_examples=25)
@given(
    st.lists(LINE, min_size=1, max_size=6),
    st.integers(1, 40),
    st.integers(1, 35),
    st.sampled_from(list(REGISTERS)),
    st.sampled_from(ACROSS),
)
def test_random_steps_agree_with_torch(lines, steps, rows, kind, across):
    torch.manual_seed(0)
    with planned_for(kind, across, rows):
        assert_agrees(Recipe(lines), torch.randn(min(steps, 4), rows, 6), tolerance=5e-4)


@pytest.mark.parametrize("kind", REGISTERS)
@pytest.mark.parametrize(("rows", "across"), [(3, "examples"), (32, "examples"), (3, "units")])
def test_values_narrower_than_a_cache_line_leave_their_neighbours_alone(kind, rows, across):
    with planned_for(kind, across, rows):
        assert_agrees(Recipe([("add", 0, 1), ("matrix vector", 0, 0)]), torch.randn(3, rows, 6))
        assert_agrees(nn.LSTMCell(1, 1), torch.randn(3, rows, 1))


@pytest.mark.parametrize(("inputs", "hidden"), [(1, 1), (1, 2), (7, 13), (33, 50)])
def test_any_width_and_a_length_past_the_chunks_of_weight_gradients(inputs, hidden):
    with planned_for(None, "examples"):
        assert_agrees(nn.GRUCell(inputs, hidden), torch.randn(70, 33, inputs))


@pytest.mark.parametrize(
    ("kind", "batch", "inputs", "hidden"),
    [
        ("AVX-512", 1, 70, 65),
        ("AVX-512", 2, 1, 2),
        ("AVX-512", 13, 17, 49),
        ("AVX-512", 10, 3, 36),
        ("AVX-512", 4, 18, 24),
        ("AVX", 1, 7, 13),
        ("AVX", 10, 33, 50),
        ("SSE", 2, 21, 35),
        ("NEON", 5, 40, 27),
    ],
)
def test_vectors_across_units_at_any_width_and_past_a_chunk(kind, batch, inputs, hidden):
    with planned_for(kind, "units", batch):
        assert_agrees(nn.GRUCell(inputs, hidden), torch.randn(135, batch + 1, inputs))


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


@pytest.mark.parametrize("way", ["matrix_exp", "cayley", "householder"])
def test_an_orthogonal_parametrisation_follows_its_weights(way):
    cell, xs = nn.RNNCell(3, 8), torch.randn(4, 5, 3)
    nn.utils.parametrizations.orthogonal(cell, "weight_hh", way)
    scan = Scan(cell, "compiled")
    for _ in range(2):
        assert_agrees(cell, xs, scan=scan)
        cell.parametrizations.weight_hh.original.data += 0.1 * torch.randn(8, 8).tril(-1)
