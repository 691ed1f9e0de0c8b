"""One training update of a transformer and of a tcn in plain PyTorch and in JAX, as in peers.py.

The transformer embeds its tokens and has two blocks. Each is a norm, a causal convolution of 4,
attention with rotary positions, a norm, and a feedforward part of twice the width. It does a little
less than ours, which also has biases, gains in its norms, and one more matrix in each block.
"""

from types import SimpleNamespace

import numpy as np
import torch
from benchmarks.peers import SYMBOLS, on_torch
from torch import nn
from torch.nn import functional

from architectures.tcn import TCN

BLOCKS, TAPS = 2, 4


def first_weights(width):
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.normal(0, 0.1, shape).astype(np.float32)

    shapes = [(TAPS, width), (width, 3 * width), (width, width)]
    shapes += [(width, 2 * width), (2 * width, width)]
    blocks = [[draw(*shape) for shape in shapes] for _ in range(BLOCKS)]
    return [draw(SYMBOLS, width), blocks, draw(width, SYMBOLS)]


def rotations(length, width):
    angles = np.arange(length)[:, None] * 1e4 ** (-np.arange(width // 2) / (width // 2))
    return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def transformer(library, weights, tokens, heads):
    """The logits for tokens of (batch, length). `library` has what torch and JAX spell apart."""
    embedding, blocks, readout = weights
    x = embedding[tokens]
    batch, length, width = x.shape
    half, (cos, sin) = width // heads // 2, library.rotations

    def turned(pairs):
        a, b = pairs[..., :half], pairs[..., half:]
        return library.join([a * cos - b * sin, a * sin + b * cos], -1)

    for taps, project, leave, widen, narrow in blocks:
        past = library.pad(library.norm(x))
        filtered = sum(past[:, tap : tap + length] * taps[tap] for tap in range(TAPS))
        split = (filtered @ project).reshape(batch, length, 3 * heads, 2 * half).swapaxes(1, 2)
        query, key, value = (split[:, first : first + heads] for first in (0, heads, 2 * heads))
        mixed = library.attend(turned(query), turned(key), value)
        x = x + mixed.swapaxes(1, 2).reshape(batch, length, width) @ leave
        x = x + library.silu(library.norm(x) @ widen) @ narrow
    return library.norm(x) @ readout


def torch_transformer(batch, length, width, heads):
    """With torch's fused attention and fused Adam."""
    library = SimpleNamespace(
        rotations=[torch.tensor(each) for each in rotations(length, width // heads)],
        join=torch.cat,
        pad=lambda x: functional.pad(x, (0, 0, TAPS - 1, 0)),
        norm=lambda x: functional.layer_norm(x, [width]),
        attend=lambda *parts: functional.scaled_dot_product_attention(*parts, is_causal=True),
        silu=functional.silu,
    )
    tree = torch.utils._pytree
    weights = tree.tree_map(lambda array: nn.Parameter(torch.tensor(array)), first_weights(width))
    flat = tree.tree_leaves(weights)
    adam = torch.optim.Adam(flat, fused=True)
    tokens, targets = torch.randint(SYMBOLS, (2, batch, length))

    def work():
        adam.zero_grad()
        logits = transformer(library, weights, tokens, heads)
        functional.cross_entropy(logits.view(-1, SYMBOLS), targets.view(-1)).backward()
        nn.utils.clip_grad_norm_(flat, 1)
        adam.step()

    return work, 1


def jax_transformer(batch, length, width, heads):
    import jax
    import optax
    from jax import numpy as jnp

    mask = np.where(np.tri(length), 0, -1e9).astype(np.float32)

    def attend(query, key, value):
        return jax.nn.softmax(query @ key.mT * (width // heads) ** -0.5 + mask) @ value

    library = SimpleNamespace(
        rotations=rotations(length, width // heads),
        join=jnp.concatenate,
        pad=lambda x: jnp.pad(x, [(0, 0), (TAPS - 1, 0), (0, 0)]),
        norm=jax.nn.standardize,
        attend=attend,
        silu=jax.nn.silu,
    )
    adam = optax.chain(optax.clip_by_global_norm(1), optax.adam(1e-3))
    tokens, targets = jax.random.randint(jax.random.key(0), (2, batch, length), 0, SYMBOLS)

    def loss(weights, tokens):
        logits = transformer(library, weights, tokens, heads)
        return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()

    @jax.jit
    def update(weights, moments, tokens):
        changes, moments = adam.update(jax.grad(loss)(weights, tokens), moments)
        return optax.apply_updates(weights, changes), moments

    weights = jax.tree.map(jnp.asarray, first_weights(width))
    moments = adam.init(weights)
    return lambda: jax.block_until_ready(update(weights, moments, tokens)), 1


def torch_tcn(batch, length, width):
    """The same torch.nn layers as ours is written with."""
    layer = TCN(SYMBOLS, width, horizon=length)
    return on_torch(lambda xs: [layer(xs)], layer.parameters(), batch, length, width)
