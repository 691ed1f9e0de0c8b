"""Whole-sequence layers beside their peers, timed as in test_engine.py."""

import gc
import time
from pathlib import Path

import numpy as np
import pytest
from benchmarks import layer_peers
from benchmarks.test_engine import TOKENS, seconds, update  # noqa: F401

from runner import plugins
from runner.compiler import compile as compiler
from runner.network import build
from runner.settings import Settings
from runner.training.data import UpdateSlice
from runner.training.engines import choose

pytestmark = pytest.mark.usefixtures("one_core")

SIZES = [(32, 24, 16, 2), (32, 48, 32, 2), (32, 64, 64, 4), (32, 256, 32, 2)]
SIZES += [(16, 100, 48, 3), (64, 32, 128, 4), (16, 400, 64, 4), (50, 20, 32, 4)]
"""Batch, length, width and heads."""
BIASED = f"{Path(__file__).parents[1] / 'sequence_layers.py'}:DistanceBias"


@pytest.fixture
def beside(update):  # noqa: F811
    """Ours through a sweep, and the peers before it and after it, with the two averaged."""

    def measure(architecture, batch, length, **peers):
        def timed():
            return np.array([seconds(*peer, at_least=2, duration=0.1) for peer in peers.values()])

        before, task = timed(), f"{TOKENS}[length={length}]"
        # About 0.7 s of training, since its first update also waits for fresh memory.
        ours = update(task, architecture, min(before) / 20, seeds=1, batch=batch, engine="compiled")
        return {"ours": ours, **dict(zip(peers, (before + timed()) / 2, strict=True))}

    return measure


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_transformer(beside, compare, size):
    pytest.importorskip("jax")
    batch, length, width, heads = size
    spec = f"transformer[hidden={width},heads={heads},convolution=4,embedding={width}]"
    torch, jax = layer_peers.torch_transformer(*size), layer_peers.jax_transformer(*size)
    times = beside(spec, batch, length, torch=torch, jax=jax)
    compare("One update of a transformer (batch, length, width, heads)", str(size), **times)


@pytest.mark.parametrize("size", [size[:3] for size in SIZES], ids=str)
def test_tcn(beside, compare, size):
    batch, length, width = size
    times = beside(f"tcn[hidden={width}]", batch, length, torch=layer_peers.torch_tcn(*size))
    compare("One update of a tcn (batch, length, width)", str(size), **times)


def engine_at(spec, length, **settings):
    """An engine, and the seconds that it took to build."""
    task = plugins.load_task(f"{TOKENS}[length={length}]")
    network = build(plugins.load_architecture(spec), task)
    start = time.process_time()
    engine = choose(network, Settings(**settings))
    batch = task.sample(np.random.default_rng(0), 32)
    engine.load(batch)
    return engine, time.process_time() - start


IN_SEGMENTS = {
    "transformer": "transformer[hidden=64]",
    "tcn": "tcn[hidden=64]",
    "nn.GRU on torch, blocks": "torch.nn:GRU[hidden=64,block=true,layers=2]",
    "ALiBi on torch, blocks": f"{BIASED}[hidden=64,block=true,layers=2]",
    "ALiBi on torch, over an lstm": f"lstm+{BIASED}[hidden=64]",
}


@pytest.mark.parametrize("case", IN_SEGMENTS)
def test_segments_beside_the_torch_engine(compare, case):
    """The gradient alone, as both engines would use the same optimizer."""
    whole = UpdateSlice(0, 32, 0, 48, 0, 32 * 48)
    ours, torch = (
        seconds(lambda engine=engine: engine.learn(whole), duration=0.2)
        for engine, _ in [
            engine_at(IN_SEGMENTS[case], 48, truncate="reset[48]", engine=name)
            for name in ("auto", "torch")
        ]
    )
    compare("A gradient from segments, batch 32, length 48", case, ours, torch=torch)


@pytest.mark.parametrize("length", [20, 4000])
@pytest.mark.parametrize("name", ["transformer", "tcn"])
def test_building(compare, name, length):
    """Tracing, code, the comparison with torch, and the check at the task's length."""
    compiler._kernels.clear()
    gc.freeze()  # as in a worker
    engine, built = engine_at(name, length, engine="compiled")
    start = time.process_time()
    engine._training.bind_tables(length)
    built += time.process_time() - start
    per_step = (engine.tape_bytes(length, 0) - engine.tape_bytes(0, 0)) / length
    note = f"tape {per_step / 1024:.0f} KiB a time step"
    compare("Building", f"{name}, length {length}", built, note, target=1.5)
