"""Cells from papers, in torch.nn.GRUCell's convention and in the varied ways that people write."""

import math

import torch
from torch import nn
from torch.nn import functional


def zeros(x, *shape):
    return torch.zeros(x.size(0), *shape, device=x.device, dtype=x.dtype)


class Peephole(nn.Module):
    """Gers and Schmidhuber (2000)."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.size = hidden_size
        self.ih = nn.Linear(input_size, 4 * hidden_size)
        self.hh = nn.Linear(hidden_size, 4 * hidden_size, bias=False)
        self.peep = nn.Parameter(torch.randn(3, hidden_size) / 10)

    def forward(self, x, state=None):
        h, c = state if state is not None else (zeros(x, self.size), zeros(x, self.size))
        i, f, g, o = (self.ih(x) + self.hh(h)).chunk(4, 1)
        c = (f + self.peep[0] * c).sigmoid() * c + (i + self.peep[1] * c).sigmoid() * g.tanh()
        return (o + self.peep[2] * c).sigmoid() * c.tanh(), c


class MinimalGated(nn.Module):
    """Zhou and others (2016)."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.size = hidden_size
        self.gate = nn.Linear(input_size + hidden_size, hidden_size)
        self.candidate = nn.Linear(input_size + hidden_size, hidden_size)

    def forward(self, x, h=None):
        if h is None:
            h = zeros(x, self.size)
        f = torch.sigmoid(self.gate(torch.cat([x, h], dim=-1)))
        return torch.lerp(h, torch.tanh(self.candidate(torch.cat((x, f * h), 1))), f)


class LayerNormLSTM(nn.Module):
    """Ba, Kiros and Hinton (2016)."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.size = hidden_size
        self.w = nn.Parameter(torch.randn(4 * hidden_size, input_size) / 3)
        self.u = nn.Parameter(torch.randn(4 * hidden_size, hidden_size) / 3)
        self.norms = nn.ModuleList(nn.LayerNorm(n * hidden_size) for n in (4, 4, 1))

    def forward(self, x, state=None):
        h, c = state or (zeros(x, self.size),) * 2
        z = self.norms[0](torch.mm(x, self.w.t())) + self.norms[1](functional.linear(h, self.u))
        gates, g = z.split([3 * self.size, self.size], dim=1)
        i, f, o = gates.sigmoid().view(-1, 3, self.size).unbind(1)
        c = torch.addcmul(f * c, i, g.tanh())
        return o * self.norms[2](c).tanh(), c


class Antisymmetric(nn.Module):
    """Chang and others (2019): a weight built from another."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.w = nn.Parameter(torch.randn(hidden_size, hidden_size) / hidden_size)
        self.v = nn.Linear(input_size, hidden_size)

    def forward(self, x, h=None):
        h = zeros(x, len(self.w)) if h is None else h
        upper = self.w.triu(1)
        return h + 0.1 * torch.tanh(
            h @ (upper - upper.T - 0.01 * torch.eye(len(upper))) + self.v(x)
        )


class FastGRNN(nn.Module):
    """Kusupati and others (2018): low-rank weights and trained scalars."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.w = nn.Parameter(torch.randn(input_size, hidden_size) / 3)
        self.u1, self.u2 = (nn.Parameter(torch.randn(hidden_size, 3) / 3) for _ in range(2))
        self.bias = nn.Parameter(torch.ones(2, 1, hidden_size))
        self.zeta, self.nu = nn.Parameter(torch.tensor(1.0)), nn.Parameter(torch.tensor([[-4.0]]))

    def forward(self, x, h=None):
        h = zeros(x, len(self.u1)) if h is None else h
        drive = torch.matmul(x, self.w) + h @ (self.u1 @ self.u2.T)
        z = functional.hardsigmoid(drive + self.bias[0])
        new = functional.hardtanh(drive + self.bias[1])
        return z * h + (self.zeta.sigmoid() * (1 - z) + self.nu.sigmoid()) * new


class OrderedNeurons(nn.Module):
    """Shen and others (2019): cumulative softmax gates over chunks of units."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.size, self.levels = hidden_size, hidden_size // 2
        self.linear = nn.Linear(input_size + hidden_size, 4 * hidden_size + 2 * self.levels)

    def forward(self, x, state=None):
        h, c = state or (zeros(x, self.size), zeros(x, self.size))
        z, n = self.linear(torch.hstack([x, h])), self.levels
        forget = z[:, :n].softmax(-1).cumsum(-1).repeat_interleave(2, dim=1)
        write = 1 - z[:, n : 2 * n].softmax(-1).cumsum(-1).repeat_interleave(2, dim=1)
        i, f, o, g = z[:, 2 * n :].chunk(4, 1)
        both = forget * write
        c = (f.sigmoid() * both + forget - both) * c + (
            i.sigmoid() * both + write - both
        ) * g.tanh()
        return o.sigmoid() * c.tanh(), c


class FastWeights(nn.Module):
    """Ba and others (2016): a matrix state for each example."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.size = hidden_size
        self.slow = nn.RNNCell(input_size, hidden_size)
        self.norm = nn.LayerNorm(hidden_size)

    def forward(self, x, state=None):
        h, fast = state or (zeros(x, self.size), zeros(x, self.size, self.size))
        fast = 0.9 * fast + 0.1 * torch.einsum("bi,bj->bij", h, h)
        drive = self.slow(x, h)
        return functional.elu(
            self.norm(drive + torch.bmm(fast, drive.unsqueeze(2)).squeeze(2))
        ), fast


class Oscillator(nn.Module):
    """coRNN, Rusch and Mishra (2021), here with a trained first state."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.drive = nn.Linear(input_size + 2 * hidden_size, hidden_size)
        self.first = nn.Parameter(torch.zeros(hidden_size))

    def forward(self, x, state=None):
        if state is None:
            state = self.first.expand(x.shape[0], -1), torch.ones(x.shape[0], len(self.first))
        y, z = state
        z = z + 0.1 * (torch.tanh(self.drive(torch.cat([x, z, y], 1))) - 2 * y - 3 * z)
        return y + 0.1 * z, z


class Mogrifier(nn.Module):
    """Melis, Kočiský and Blunsom (2020), around torch's own cell."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.q, self.r = nn.Linear(hidden_size, input_size), nn.Linear(input_size, hidden_size)
        self.lstm = nn.LSTMCell(input_size, hidden_size)

    def forward(self, x, state=None):
        h, c = state or (zeros(x, self.lstm.hidden_size),) * 2
        for _ in range(2):
            x = 2 * torch.sigmoid(self.q(h)) * x
            h = 2 * torch.sigmoid(self.r(x)) * h
        return self.lstm(x, (h, c))


class RWKV(nn.Module):
    """Peng and others (2023): a running softmax, from a first state far from zero."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.kvr = nn.Linear(input_size, 3 * hidden_size, bias=False)
        self.decay, self.bonus = (nn.Parameter(torch.randn(hidden_size)) for _ in range(2))

    def forward(self, x, state=None):
        k, v, r = self.kvr(x).tensor_split(3, dim=1)
        _, a, b, p = state or (
            None,
            torch.zeros_like(k),
            torch.zeros_like(k),
            torch.full_like(k, -1e30),
        )
        q = torch.max(p, self.bonus + k)
        old, new = torch.exp(p - q), torch.exp(self.bonus + k - q)
        out = torch.sigmoid(r) * (old * a + new * v) / (old * b + new)
        q = torch.maximum(p - self.decay.exp(), k)
        old, new = torch.exp(p - self.decay.exp() - q), torch.exp(k - q)
        return out, old * a + new * v, old * b + new, q


class RealGatedLRU(nn.Module):
    """Griffin's, De and others (2024), with gates in blocks."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.enter = nn.Sequential(nn.Linear(input_size, hidden_size), nn.GELU())
        self.blocks = nn.Parameter(torch.randn(2, hidden_size // 2, hidden_size) / 3)
        self.rate = nn.Parameter(torch.randn(hidden_size))

    def forward(self, x, h=None):
        u = self.enter(x)
        gates = torch.einsum("bhi,hij->bhj", u.reshape(len(u), 2, -1), self.blocks).sigmoid()
        r, i = gates[..., ::2].flatten(1), gates[..., 1::2].flatten(1)
        a = torch.exp(-8 * functional.softplus(self.rate) * r)
        new = torch.sqrt((1 - a**2).clamp(min=1e-6)) * i * u
        return new if h is None else a * h + new


class LegendreMemory(nn.Module):
    """Voelker, Kajić and Eliasmith (2019): fixed matrices, as a buffer and as an attribute."""

    def __init__(self, input_size, hidden_size, order=5):
        super().__init__()
        self.size = hidden_size
        i, j = torch.arange(order)[:, None], torch.arange(order)
        self.register_buffer(
            "a", torch.where(i < j, -1.0, (-1.0) ** (i - j + 1)) * (2 * i + 1) / 50
        )
        self.b = (2 * j + 1) * (-1.0) ** j / 50
        self.encode = nn.Linear(input_size + hidden_size + order, 1)
        self.mix = nn.Linear(input_size + hidden_size + order, hidden_size)

    def forward(self, x, state=None):
        h, m = state or (zeros(x, self.size), zeros(x, len(self.b)))
        m = m + (self.a @ m.T).T + self.b * self.encode(torch.cat([x, h, m], 1))
        return functional.leaky_relu(self.mix(torch.cat([x, h, m], 1)), 0.1), m


class Spiking(nn.Module):
    """A leaky integrate-and-fire layer with a surrogate gradient, Neftci and others (2019)."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.w, self.u = nn.Linear(input_size, hidden_size), nn.Linear(hidden_size, hidden_size)

    def forward(self, x, state=None):
        spikes, v = state or (zeros(x, self.u.in_features),) * 2
        v = torch.where(spikes.detach() > 0.5, 0.0, 0.9 * v) + self.w(x) + self.u(spikes)
        smooth = functional.softsign(v - 0.3)
        with torch.no_grad():
            correction = (v >= 0.3).float() - smooth
        return smooth + correction, v


class TuringMemory(nn.Module):
    """Addressing by content and by shift, Graves, Wayne and Danihelka (2014)."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.control = nn.GRUCell(input_size + 4, hidden_size)
        self.head = nn.Linear(hidden_size, 15)
        self.first = nn.Parameter(torch.randn(1, 6, 4))

    def forward(self, x, state=None):
        h, memory, read = state or (None, self.first.repeat(len(x), 1, 1), zeros(x, 4))
        h = self.control(torch.cat([x, read], 1), h)
        key, erase, add, shift = torch.split(self.head(h), 4, 1)
        match = functional.normalize(memory, dim=-1) @ functional.normalize(key, dim=1)[..., None]
        weights = functional.softmax(match[..., 0] * math.pi, dim=1)
        moved = torch.stack([weights.roll(by, 1) for by in (-1, 0, 1)], dim=2)
        weights = (moved * shift.softmax(1)[:, None]).sum(2).pow(1.5)
        weights = (weights / weights.sum(1, keepdim=True)).unsqueeze(-1)
        memory = memory * (1 - weights * erase.sigmoid()[:, None]) + weights * add[:, None]
        return h, memory, (weights * memory).sum(1)


class Shuffling(nn.Module):
    """After Rotman and Wolf (2020), written in place, with a root-mean-square norm."""

    def __init__(self, input_size, hidden_size):
        super().__init__()
        self.drive = nn.Linear(input_size, hidden_size)
        self.norm = nn.RMSNorm(hidden_size)
        self.order = torch.randperm(hidden_size)

    def forward(self, x, h=None):
        new = functional.silu(self.drive(x)).clone()
        if h is not None:
            new[:, 1:] += h[:, :-1]
            new[:, 0] = h[:, -1]
            new += 0.1 * h[:, self.order]
        return self.norm(new)


CELLS = [
    *(Peephole, MinimalGated, LayerNormLSTM, Antisymmetric, FastGRNN, OrderedNeurons, FastWeights),
    *(Oscillator, Mogrifier, RWKV, RealGatedLRU, LegendreMemory, Spiking, TuringMemory, Shuffling),
]


def plain_loop(cell, xs, state=None):
    """The reference for all that runs a cell over time."""
    outputs = []
    for x in xs:
        state = cell(x, state)
        outputs.append(state if isinstance(state, torch.Tensor) else state[0])
    return torch.stack(outputs), state
