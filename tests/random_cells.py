"""Every operation that compiles, and cells made of any of them.

Each operation takes two (batch, 6) tensors and the cell, and gives another such tensor.
"""

import torch
from torch import nn
from torch.nn import functional


def overwrite(a, b, cell):
    result = a * 1
    result[:, 1::2] = b[:, ::2]
    result[:, :3] *= 2
    return result


def grid(a):
    return a.view(-1, 2, 3)


class Surrogate(torch.autograd.Function):
    """`function` forwards, and the slope of a fast sigmoid backwards, as in spiking cells."""

    @staticmethod
    def forward(ctx, x, function):
        ctx.save_for_backward(x)
        return function(x)

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        gradient = gradient.clone()
        gradient[:, 0] = 0
        return gradient / (1 + 5 * x.abs()) ** 2, None


class Feedback(torch.autograd.Function):
    """A linear layer that sends its gradient back through another matrix."""

    @staticmethod
    def forward(ctx, x, weight, back):
        ctx.save_for_backward(x, back)
        return x @ weight.T

    @staticmethod
    def backward(ctx, gradient):
        x, back = ctx.saved_tensors
        return gradient @ back, gradient.T @ x, None


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


surrogate = Surrogate.apply
ACTIVATIONS = """relu relu6 leaky_relu elu selu celu gelu silu mish softplus softsign logsigmoid
hardtanh hardswish hardsigmoid tanhshrink tanh sigmoid"""
SMOOTH = {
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
    "atan": lambda a, b, cell: a.atan(),
    "cumprod": lambda a, b, cell: a.tanh().cumprod(1) + grid(b).tanh().cumprod(1).flatten(1),
    "bilinear": lambda a, b, cell: functional.bilinear(
        a[:, :2], b[:, 3:], cell.w.view(6, 2, 3), cell.v
    ),
    "surrogate": lambda a, b, cell: surrogate(a, torch.tanh) * surrogate(cell.w, torch.sin)[0],
    "feedback alignment": lambda a, b, cell: Feedback.apply(a, cell.w, cell.w.flip(0)),
    "reversed gradient": lambda a, b, cell: Reversed.apply(a) * b + 2 * a,
    "matrix_exp": lambda a, b, cell: a @ torch.matrix_exp(cell.w.tril() - cell.w.tril().T) + cell.v,
    "chained solves": lambda a, b, cell: (
        a @ torch.linalg.solve(inverse := (cell.w / 4 + torch.eye(6)).inverse(), cell.w.softmax(1))
        + b @ inverse
    ),
    "ranked weights": lambda a, b, cell: a * cell.v[cell.w[0].argsort()],
    "sorted weights": lambda a, b, cell: a * sum(cell.v.sort()) / 4 + cell.v.detach().median(),
    "prelu": lambda a, b, cell: functional.prelu(a, cell.v),
    "tanh gelu": lambda a, b, cell: functional.gelu(a, approximate="tanh"),
    **{
        name: lambda a, b, cell, name=name: getattr(functional, name)(a)
        for name in ACTIVATIONS.split()
    },
}
"""Operations as cells use them. They stay finite, and small errors in their inputs stay small."""


def hidden_update(a, b, cell):
    result = a * 1
    with torch.no_grad():
        result.clamp_(-1, 1)
    return result


def spike(x):
    result = x.clone()
    result[x > 0] = 1.0
    result[x <= 0] = 0.0
    return result


def column(values):
    return values[:, None].expand(-1, 6) * 1.0


def place(a):
    return a.argmax(1, keepdim=True)


UNARY = """abs neg exp expm1 log log1p sqrt rsqrt reciprocal sin cos erf sinc
floor ceil round trunc frac sign sgn square nan_to_num deg2rad rad2deg isnan isinf isposinf
isneginf isfinite"""
BINARY = """sub div pow maximum fmod remainder logaddexp
lt le gt ge eq ne logical_and logical_or logical_xor clamp_min clamp_max"""
LOSSES = "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits"
SHARP = {
    **{f"bare {n}": lambda a, b, cell, n=n: getattr(torch, n)(a) * 1.0 for n in UNARY.split()},
    **{f"bare {n}": lambda a, b, cell, n=n: getattr(torch, n)(a, b) * 1.0 for n in BINARY.split()},
    **{
        name: lambda a, b, cell, name=name: getattr(functional, name)(a, b, reduction="none")
        for name in LOSSES.split()
    },
    **{
        f"power {power}": lambda a, b, cell, power=power: a**power
        for power in (-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5)
    },
    **{
        f"{name} along a row": lambda a, b, cell, name=name: column(getattr(a, name)(1))
        for name in ("sum", "mean", "var", "std", "amax", "amin", "argmin", "any", "all", "nansum")
    },
    "number to a power": lambda a, b, cell: 10**a,
    "number modulo": lambda a, b, cell: torch.remainder(3, a.detach()),
    "truncated division": lambda a, b, cell: torch.div(a, b, rounding_mode="trunc"),
    "floored division": lambda a, b, cell: torch.div(a, b, rounding_mode="floor"),
    "floor divide": lambda a, b, cell: a.detach() // b.detach(),
    "heaviside": lambda a, b, cell: a.detach().heaviside(b.detach()),
    "batch norm": lambda a, b, cell: functional.batch_norm(
        a, cell.w[0].detach(), cell.w[1].detach().abs(), cell.v
    ),
    "instance norm": lambda a, b, cell: functional.instance_norm(grid(a)).flatten(1),
    "rot90": lambda a, b, cell: grid(a).rot90(1, (1, 2)).flatten(1),
    "renorm": lambda a, b, cell: a.renorm(2, 0, 1.5),
    "ndtr": lambda a, b, cell: torch.special.ndtr(a),
    "distance": lambda a, b, cell: column(functional.pairwise_distance(a, b)),
    "cross entropy": lambda a, b, cell: column(
        functional.cross_entropy(a, b.argmax(1), reduction="none")
    ),
    "upsample": lambda a, b, cell: functional.interpolate(a[:, None, :3], 6)[:, 0],
    "shuffle": lambda a, b, cell: functional.channel_shuffle(a[..., None], 2)[..., 0],
    "steep celu": lambda a, b, cell: functional.celu(a, 0.05),
    "steep softplus": lambda a, b, cell: functional.softplus(a, 10, 5),
    "hardshrink": lambda a, b, cell: functional.hardshrink(a),
    "softshrink": lambda a, b, cell: functional.softshrink(a),
    "threshold": lambda a, b, cell: functional.threshold(a, 0.5, -2),
    "clamp between tensors": lambda a, b, cell: a.clamp(b, b + 1),
    "lerp": lambda a, b, cell: torch.lerp(a, b, cell.v.sigmoid()) + a.lerp(b, 0.25),
    "addcmul": lambda a, b, cell: torch.addcmul(a, a, b, value=0.5),
    "addcdiv": lambda a, b, cell: torch.addcdiv(a, cell.v, b),
    "addmm without start": lambda a, b, cell: torch.addmm(b, a, cell.w, beta=0),
    "addmv": lambda a, b, cell: column(torch.addmv(b[:, 0], a, cell.v)),
    "weights alone": lambda a, b, cell: a @ torch.addr(cell.w, cell.v, cell.v) * cell.v.dot(cell.v),
    "baddbmm": lambda a, b, cell: grid(a).baddbmm(grid(b)[..., :2], grid(a)).flatten(1),
    "heads": lambda a, b, cell: torch.einsum(
        "bhi,hij->bhj", grid(a), cell.w[:3].view(2, 3, 3)
    ).flatten(1),
    "triangles": lambda a, b, cell: (grid(a).tril() + grid(b).triu(1)).flatten(1),
    "diagonal": lambda a, b, cell: a.diag_embed().sum(1) * cell.w.trace() + cell.w.diagonal(),
    "blocks": lambda a, b, cell: a @ torch.block_diag(cell.w[:2, :2], cell.w[2:, 2:]),
    "cross": lambda a, b, cell: torch.linalg.cross(grid(a), grid(b)).flatten(1),
    "stack": lambda a, b, cell: torch.stack([a[:, :3], b[:, 3:]], 2).flatten(1),
    "repeat": lambda a, b, cell: a[:, :3].repeat(1, 2) + b[:, :2].repeat_interleave(3, 1),
    "reflect": lambda a, b, cell: functional.pad(a[:, None, :4], (1, 1), "reflect")[:, 0],
    "replicate": lambda a, b, cell: functional.pad(a[:, None, :4], (1, 1), "replicate")[:, 0],
    "irregular index": lambda a, b, cell: a[:, [4, 0, 0, 5, 1, 3]],
    "index select": lambda a, b, cell: a.index_select(1, torch.tensor([2, 1, 5, 5, 0, 3])),
    "slice scatter": lambda a, b, cell: a.slice_scatter(b[:, :2], 1, 1, 3),
    "select scatter": lambda a, b, cell: a.select_scatter(b[:, 0], 1, 2),
    "fill": lambda a, b, cell: torch.empty_like(a).fill_(2) * b.clone().fill_(cell.v[0]) + a,
    "hidden update": hidden_update,
    "gather": lambda a, b, cell: a.gather(1, place(b)).expand(-1, 6),
    "gather a part": lambda a, b, cell: column(grid(a).gather(2, place(b)[:, None] % 3)[:, 0, 0]),
    "one hot": lambda a, b, cell: a * functional.one_hot(b.argmax(1), 6),
    "scatter a number": lambda a, b, cell: (a * 1).scatter_(1, place(b), 2.5),
    "scatter": lambda a, b, cell: a.scatter(1, torch.cat([place(a), place(b)], 1), b[:, 2:4]),
    "scatter add": lambda a, b, cell: (
        grid(a).scatter_add(1, (grid(b) > 0).long(), grid(b)).flatten(1)
    ),
    "masked write": lambda a, b, cell: spike(a) + b,
    "spike": lambda a, b, cell: surrogate(a - b, spike) * cell.v,
    "embedding": lambda a, b, cell: a * functional.embedding(b.argmax(1), cell.w),
    "smallest": lambda a, b, cell: column(a.min(1).values + b.min(1).indices),
    "extremes": lambda a, b, cell: column(sum(a.detach().aminmax(dim=1))),
    "moments": lambda a, b, cell: column(sum(torch.var_mean(a, 1)) + sum(torch.std_mean(b, 1))),
    "1-norm": lambda a, b, cell: column(a.norm(1, 1)),
    "normalize": lambda a, b, cell: functional.normalize(a),
    "rms norm": lambda a, b, cell: functional.rms_norm(a, [6], cell.v),
    "weight norm": lambda a, b, cell: a @ torch._weight_norm(cell.w, cell.v[:, None]),
    "attention": lambda a, b, cell: functional.scaled_dot_product_attention(
        grid(a), grid(b), grid(b)
    ).flatten(1),
    "truth": lambda a, b, cell: ((a > 0) ^ (b > 0)).logical_not() * a,
    "counts": lambda a, b, cell: ((a > 0).cumsum(1) * 7 - place(b)) // 2 % 5 * 1.0,
    "count": lambda a, b, cell: column(a.count_nonzero(1)),
    "whole numbers": lambda a, b, cell: a.nan_to_num().clamp(-1e9, 1e9).long() % 7 * 1.0,
}
"""Operations with poles, jumps or a limited domain, and rarer ones."""
OPERATIONS = SMOOTH | SHARP


class Recipe(nn.Module):
    """Each line is an operation and the two earlier values that it takes."""

    def __init__(self, lines):
        super().__init__()
        self.lines = lines
        self.error = 0.0  # the relative size of rounding errors to imitate
        self.register_buffer("zero", torch.zeros(()))
        self.w, self.v = nn.Parameter(torch.randn(6, 6) / 3), nn.Parameter(torch.randn(6))

    def forward(self, x, state=None):
        values = [x, *(state or (x * 0.5, torch.zeros_like(x)))]
        for name, first, second in self.lines:
            a, b = (values[-1 - pick % len(values)] for pick in (first, second))
            values.append(OPERATIONS[name](self.rounded(a), self.rounded(b), self))
        return (sum(values[3:]) / len(self.lines)).tanh(), values[-1].tanh()

    def rounded(self, value):
        """Adding 0 turns -0 into 0, since compiled code does not keep the sign of a zero."""
        value = value + self.zero
        return value * (1 + self.error * torch.randn_like(value)) if self.error else value
