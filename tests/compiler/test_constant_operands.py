"""A constant has no place in memory, so code that works on addresses must not be handed one."""

import pytest
import torch
from agreement import ACROSS, assert_agrees, planned_for
from published_cells import FastWeights
from torch import nn

WIDE = 20  # more than any vector register holds

TERMS = {
    "matrix": lambda cell, h: h @ h.new_full((WIDE, WIDE), 0.1),
    "transposed matrix": lambda cell, h: nn.functional.linear(h, h.new_full((WIDE, WIDE), 0.1)),
    "input": lambda cell, h: cell.loop(torch.ones_like(h)),
    "index": lambda cell, h: cell.table(torch.ones(len(h), dtype=torch.long)),
    "table": lambda cell, h: nn.functional.embedding((h[:, 0] > 0).long(), h.new_ones(2, WIDE)),
}


class WithTerm(nn.Module):
    def __init__(self, term):
        super().__init__()
        self.term, self.read = term, nn.Linear(3, WIDE)
        self.loop, self.table = nn.Linear(WIDE, WIDE), nn.Embedding(2, WIDE)

    def forward(self, x, h=None):
        h = x.new_zeros(len(x), WIDE) if h is None else h
        return torch.tanh(self.read(x) + self.loop(h) + self.term(self, h))


@pytest.mark.parametrize("across", ACROSS)
@pytest.mark.parametrize("term", [*TERMS, "fast weights"])
def test_a_constant_operand_compiles(term, across):
    cell = WithTerm(TERMS[term]) if term in TERMS else FastWeights(3, WIDE)
    with planned_for(None, across):
        assert_agrees(cell, torch.randn(3, 16, 3), tolerance=1e-4)
