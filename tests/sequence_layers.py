"""Whole-sequence layers as people write them. Each takes (time, batch, features)."""

import math

import torch
from torch import nn
from torch.nn import functional

from runner import Layer


class Base(Layer):
    """A linear map to the hidden width, then `mix` on (batch, time, hidden)."""

    def __init__(self, input_size, hidden_size):
        super().__init__(hidden_size)
        self.enter = nn.Linear(input_size, hidden_size)
        self.make(hidden_size)

    def make(self, width):
        self.qkv = nn.Linear(width, 3 * width)

    def heads(self, x, count=2):
        return [part.unflatten(2, (count, -1)).transpose(1, 2) for part in self.qkv(x).chunk(3, 2)]

    def forward(self, xs):
        return self.mix(self.enter(xs).transpose(0, 1)).transpose(0, 1)


def join(heads):
    return heads.transpose(1, 2).flatten(2)


def later(x):
    return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)


class WrittenOut(Base):
    """With learned positions and a stored mask."""

    def make(self, width):
        super().make(width)
        self.positions = nn.Embedding(64, width)
        self.register_buffer("mask", torch.ones(64, 64).tril().view(1, 1, 64, 64))
        self.dropout = nn.Dropout(0.0)

    def mix(self, x):
        batch, time, width = x.size()
        q, k, v = self.heads(x + self.positions(torch.arange(time)))
        scores = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        scores = scores.masked_fill(self.mask[:, :, :time, :time] == 0, float("-inf"))
        mixed = self.dropout(functional.softmax(scores, dim=-1)) @ v
        return mixed.transpose(1, 2).contiguous().view(batch, time, width)


class Einsum(Base):
    def make(self, width):
        super().make(width)
        self.positions = nn.Parameter(torch.randn(1, 64, width))

    def mix(self, x):
        q, k, v = self.qkv(x + self.positions[:, : x.shape[1]]).unflatten(2, (3, 2, -1)).unbind(2)
        scores = torch.einsum("bihd,bjhd->bhij", q, k) / 3 + later(x) * -1e9
        return torch.einsum("bhij,bjhd->bihd", scores.softmax(-1), v).flatten(2)


class OneHeadOfOtherWidths(Base):
    def mix(self, x):
        q, k, v = self.qkv(x).split([1, 1, 3 * x.shape[2] - 2], 2)
        return torch.where(later(x), -math.inf, torch.bmm(q, k.mT)).softmax(2).bmm(v)


class GroupedQueries(Base):
    def mix(self, x):
        q, k, v = self.heads(x, 4)
        mixed = functional.scaled_dot_product_attention(
            q, k[:, :2], v[:, 2:].detach(), attn_mask=~later(x), scale=0.9, enable_gqa=True
        )
        return join(mixed)


class Multihead(Base):
    def make(self, width):
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)

    def mix(self, x):
        return self.attention(x, x, x, attn_mask=later(x))[0]


class Encoder(Base):
    """With sinusoidal positions, which it makes in place."""

    dropout = 0.0

    def make(self, width):
        layer = nn.TransformerEncoderLayer(width, 2, 12, self.dropout, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def mix(self, x):
        positions = x.new_zeros(x.shape[1:])
        positions[:, ::2] = torch.arange(x.shape[1])[:, None].sin()
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        return self.encoder(x + positions, mask=mask)


class Chomped(Base):
    """Convolutions that pad both sides, and then cut off the right."""

    def make(self, width):
        self.grouped = nn.Conv1d(width, width, 3, padding=6, dilation=3, groups=2)
        self.depthwise = nn.Conv1d(width, 2 * width, 4, padding=3, groups=width, bias=False)
        self.single = nn.utils.parametrizations.weight_norm(nn.Conv1d(2 * width, width, 1))

    def mix(self, x):
        y = functional.relu(self.grouped(x.mT)[:, :, :-6].contiguous(), inplace=True)
        y = self.single(self.depthwise(y).tanh()[..., : x.shape[1]])
        y += x.mT
        return y.mT


class Shifts(Base):
    def mix(self, x):
        one = torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1]], 1)
        two = functional.pad(one.tanh(), (0, 0, 1, -1))
        padded = functional.pad(x, (0, 0, 9, 0))
        windows = padded.unfold(1, 10, 1)[..., ::3].square().mean(-1)
        return one + two * padded[:, 2 : 2 + x.shape[1]] + windows


class LinearAttention(Base):
    def mix(self, x):
        q, k, v = self.heads(x)
        memory = (k.sigmoid()[..., None] * v[..., None, :]).cumsum(2)
        mean = torch.cumsum(x, dim=1) / torch.arange(1, x.shape[1] + 1).to(x)[:, None]
        return join((q[..., None] * memory).sum(-2)) + mean


class ShareOfTheLength(Base):
    def mix(self, x):
        return x * torch.linspace(1, 2, x.shape[1])[:, None]


COMPILED = [
    *(WrittenOut, Einsum, OneHeadOfOtherWidths, GroupedQueries, Multihead, Encoder),
    *(Chomped, Shifts, LinearAttention, ShareOfTheLength),
]


class Dropped(Base):
    def mix(self, x):
        return functional.dropout(x.cumsum(1), 0.5, self.training)


# These are like compiled ones on short sequences only.


class SlidingWindow(Base):
    def mix(self, x):
        mask = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril().triu(-11)
        return join(functional.scaled_dot_product_attention(*self.heads(x), attn_mask=mask))


class BranchesOnLength(Base):
    def mix(self, x):
        return x.cumsum(1) if x.shape[1] < 12 else x.tanh()


class CappedScale(Base):
    def mix(self, x):
        return x.cumsum(1) / torch.tensor(max(x.shape[1], 12.0))


SHORT_ONLY = [SlidingWindow, BranchesOnLength, CappedScale]


# These cannot be compiled.


class Unmasked(Base):
    def mix(self, x):
        return join(functional.scaled_dot_product_attention(*self.heads(x)))


class DistanceBias(Base):
    def mix(self, x):
        distance = torch.arange(x.shape[1])[:, None] - torch.arange(x.shape[1])
        bias = (-0.1 * distance).masked_fill(later(x), -math.inf)
        return join(functional.scaled_dot_product_attention(*self.heads(x), attn_mask=bias.to(x)))


class AttentionDropout(Encoder):
    dropout = 1e-9


class RunningMaximum(Base):
    def mix(self, x):
        return x.cummax(1).values


class Recurrent(Base):
    def make(self, width):
        self.gru = nn.GRU(width, width, batch_first=True)

    def mix(self, x):
        return self.gru(x)[0]


class RepeatsTheFirst(Base):
    def mix(self, x):
        return functional.pad(x.mT, (1, 0), mode="replicate")[..., :-1].mT


class WritesThroughAView(Base):
    def mix(self, x):
        y = torch.zeros_like(x)
        y[:, 1:].add_(x[:, :-1])
        return y


class DividesByLength(Base):
    def mix(self, x):
        return x.cumsum(1) / x.shape[1]


class ClampsAtTheLength(Base):
    def mix(self, x):
        return x.cumsum(1).clamp(max=x.shape[1])


class SharesNoise(Base):
    def mix(self, x):
        return x.cumsum(1) + 1e-9 * torch.randn(x.shape[1:])


class BranchesOnBatch(Base):
    def mix(self, x):
        return x.cumsum(1) if len(x) < 10 else x.tanh()


NOT_COMPILED = {
    DistanceBias: "other than the causal mask",
    AttentionDropout: "drops attention weights",
    RunningMaximum: "cummax across time steps",
    Recurrent: "gru across time steps",
    RepeatsTheFirst: "pad across time steps",
    WritesThroughAView: "in place|other means",
    ClampsAtTheLength: "clamp across time steps",
    SharesNoise: "shares random numbers",
    BranchesOnBatch: "depends on the batch size",
}
