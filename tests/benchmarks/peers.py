"""One training update in plain PyTorch and in JAX: forward, a loss at each step, backward,
clipping and Adam, in float32 on one core, with the data made beforehand.

Each function returns work to time, and how many updates one call of it makes.
"""

import numpy as np
import torch
from published_cells import plain_loop
from torch import nn

SYMBOLS = 10
LAYERS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


def on_torch(layer, weights, batch, length, hidden):
    """`layer` maps a whole sequence to a tuple that starts with the outputs."""
    readout = nn.Linear(hidden, SYMBOLS)
    weights = [*weights, *readout.parameters()]
    adam = torch.optim.Adam(weights, fused=True)
    inputs, targets = torch.randint(SYMBOLS, (2, length, batch))
    inputs = nn.functional.one_hot(inputs, SYMBOLS).float()

    def work():
        adam.zero_grad()
        logits = readout(layer(inputs)[0])
        nn.functional.cross_entropy(logits.view(-1, SYMBOLS), targets.view(-1)).backward()
        nn.utils.clip_grad_norm_(weights, 1)
        adam.step()

    return work, 1


def torch_layer(name, batch, length, hidden):
    layer = LAYERS[name](SYMBOLS, hidden)
    return on_torch(layer, layer.parameters(), batch, length, hidden)


def torch_loop(cell, batch, length, hidden):
    return on_torch(lambda xs: plain_loop(cell, xs), cell.parameters(), batch, length, hidden)


def on_jax(name, batch, length, hidden, *, updates, runs):
    """jit and scan, with the input's product outside the loop; vmap over `runs` networks."""
    import jax
    import optax
    from jax import numpy as jnp

    def rnn(h, c, from_input, from_state):
        return jnp.tanh(from_input + from_state), c

    def gru(h, c, from_input, from_state):
        reset, keep = jnp.split(jax.nn.sigmoid((from_input + from_state)[:, : 2 * hidden]), 2, 1)
        new = jnp.tanh(from_input[:, 2 * hidden :] + reset * from_state[:, 2 * hidden :])
        return new + keep * (h - new), c

    def lstm(h, c, from_input, from_state):
        write, keep, new, show = jnp.split(from_input + from_state, 4, 1)
        c = jax.nn.sigmoid(keep) * c + jax.nn.sigmoid(write) * jnp.tanh(new)
        return jax.nn.sigmoid(show) * jnp.tanh(c), c

    cell, gates = {"rnn": (rnn, 1), "gru": (gru, 3), "lstm": (lstm, 4)}[name]
    rng, width = np.random.default_rng(0), gates * hidden  # JAX would compile each draw
    inputs, targets = rng.integers(SYMBOLS, size=(2, length, batch))
    inputs, targets = jax.device_put((np.eye(SYMBOLS, dtype=np.float32)[inputs], targets))
    adam = optax.chain(optax.clip_by_global_norm(1), optax.adam(1e-3))

    def loss(weights):
        enter, bias, recur, leave, offset = weights

        def step(state, from_input):
            state = cell(*state, from_input, state[0] @ recur)
            return state, state[0]

        hs = jax.lax.scan(step, (jnp.zeros((batch, hidden)),) * 2, inputs @ enter + bias)[1]
        return optax.softmax_cross_entropy_with_integer_labels(hs @ leave + offset, targets).mean()

    def update(training, _):
        changes, moments = adam.update(jax.grad(loss)(training[0]), training[1])
        return (optax.apply_updates(training[0], changes), moments), None

    def train(training):
        return jax.lax.scan(update, training, length=updates)[0]

    shapes = [(SYMBOLS, width), (width,), (hidden, width), (hidden, SYMBOLS), (SYMBOLS,)]
    weights = [rng.standard_normal(shape, np.float32) / 20 for shape in shapes]
    moments = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(adam.init, weights))
    start = (weights, moments)
    if runs > 1:
        train, start = jax.vmap(train), jax.tree.map(lambda x: np.stack([x] * runs), start)
    compiled, start = jax.jit(train), jax.device_put(start)
    return lambda: jax.block_until_ready(compiled(start)), updates * runs
