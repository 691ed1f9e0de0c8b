"""The engine beside its peers. Ours is `train_seconds` / `steps` of a sweep, so it includes
making the data and recording; the peers get their data for free. All times are CPU time."""

import time
from pathlib import Path
from statistics import median

import numpy as np
import pytest
import torch
from benchmarks import peers
from llvmlite import ir
from published_cells import CELLS, plain_loop

import runner
from runner import plugins
from runner.compiler import compile as compiler
from runner.compiler import reuse
from runner.compiler.denormals import denormals_flushed
from runner.compiler.machine_code.code import FLOAT, INDEX, POINTER, Code, vector
from runner.compiler.machine_code.machine import host
from runner.network import build
from runner.settings import Settings
from runner.training.data import data_of
from runner.training.engines import choose
from runner.training.evaluation import Predictor

pytestmark = pytest.mark.usefixtures("one_core")

HERE = Path(__file__).parent
TOKENS, STREAM = (
    f"{HERE / 'random_tokens.py'}:{name}" for name in ("RandomTokens", "RandomStream")
)
GATES = {"rnn": 1, "gru": 3, "lstm": 4}
TUNED = [(16, 10, 16), (32, 20, 32), (64, 100, 64), (32, 400, 128), (128, 40, 256)]
UNTUNED = [(10, 30, 24), (50, 30, 24), (10, 60, 100), (50, 60, 100), (10, 25, 200), (50, 25, 200)]
SINGLE = [(1, 30, 24), (1, 60, 100), (1, 25, 200)]
ARCHITECTURES = list(plugins.builtin("architectures"))


def seconds(work, calls=1, *, at_least=5, duration=0.4):
    """The median of as many calls as fit the duration, after one to warm up."""
    times, end = [], None
    with denormals_flushed():
        while len(times) <= at_least or time.process_time() < end:
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
            end = end or time.process_time() + duration
    return median(times[1:]) / calls


@pytest.fixture
def update(benchmark, tmp_path):
    """Seconds per update through `runner.sweep`, the median over the seeds."""

    def measure(task, architecture, guess, seeds=5, **options):
        steps = min(max(20, round(0.1 / guess)), 5000)
        options |= {"steps": steps, "early_stop": False, "lr": 1e-3}
        options |= {"seeds": seeds, "workers": 1, "out": tmp_path, "report": False}
        runs = runner.sweep(tasks=task, architectures=architecture, **options)
        runs = runs[runs.status == "ok"]
        return median(runs.train_seconds / runs.steps)

    def ours(*args, **options):
        benchmark.extra_info["update"] = benchmark.pedantic(measure, args, options)
        return benchmark.extra_info["update"]

    ours.on_torch = lambda *args, **options: measure(
        *args,
        **options,
        seeds=1,
        engine="torch",
    )
    return ours


@pytest.fixture(scope="module")
def spin():
    """Work for the core's ceiling: multiply-adds on registers alone, and how many operations."""
    code, kind = Code(module := ir.Module(), "spin", [POINTER, INDEX]), vector(host().width, FLOAT)
    memory, turns = code.arguments
    sums = [code.variable((memory + index).load(kind)) for index in range(12)]
    factor = memory.load(kind)
    with code.loop(0, turns):
        for total in sums:
            total.store(total.load(kind) * factor + factor)
    for index, total in enumerate(sums):
        (memory + 16 * index).store(total.load(kind))
    code.builder.ret_void()
    function, scratch = host().load(module, "spin"), torch.zeros(256)
    return lambda: function(scratch.data_ptr(), 10**6), 10**6 * 24 * host().width


@pytest.mark.parametrize("name", GATES)
@pytest.mark.parametrize("size", TUNED + UNTUNED + SINGLE, ids=str)
def test_an_update_beside_torch_and_jax(update, compare, spin, name, size):
    """The peers and the ceiling are timed before our sweep and after it, and the two averaged."""
    pytest.importorskip("jax")
    batch, length, hidden = size
    ways = [(1, 1)] if hidden > 48 else [(20, 1), (20, 8)]
    others = [spin, peers.torch_layer(name, *size)]
    others += [peers.on_jax(name, *size, updates=updates, runs=runs) for updates, runs in ways]

    def timed():
        return np.array([seconds(*other, at_least=2, duration=0.06) for other in others])

    before = timed()
    task, architecture = f"{TOKENS}[length={length}]", f"{name}[hidden={hidden}]"
    ours = update(task, architecture, min(before[1:]) / 8, seeds=1, batch=batch)
    operation, layer, *jax = (before + timed()) / 2
    # The useful multiply-adds: three passes over U and the readout, and two over W.
    work = 2 * batch * length * hidden * (GATES[name] * (3 * hidden + 20) + 30)
    share, lead = work * operation / ours, min(layer, *jax) / ours
    met = min(jax) >= ours if batch == 1 else lead >= 3 or share >= 0.8
    note = f"{share:4.0%} of {1e-9 / operation:.0f} GFLOP/s  {'met' if met else 'MISSED'}"
    kind = "tuned sizes" if size in TUNED else "untuned sizes" if size in UNTUNED else "batch 1"
    title = f"One update (batch, length, hidden), {kind}"
    compare(title, f"{name} {size}", ours, note, torch=layer, jax=min(jax))


@pytest.mark.parametrize("size", [(32, 20, 24), (32, 50, 64)], ids=str)
@pytest.mark.parametrize("kind", CELLS, ids=lambda kind: kind.__name__)
def test_a_users_cell_beside_its_torch_loop(update, compare, kind, size):
    batch, length, hidden = size
    case, cell = f"{kind.__name__} {size}", kind(peers.SYMBOLS, hidden)
    loop = seconds(*peers.torch_loop(cell, *size))
    spec = f"{HERE.parent / 'published_cells.py'}:{kind.__name__}[hidden={hidden}]"
    ours = update(f"{TOKENS}[length={length}]", spec, loop / 10, batch=batch, engine="compiled")
    compare("A user's cell through run", case, ours, loop=loop)
    xs, scan = torch.randn(length, batch, peers.SYMBOLS), runner.Scan(cell, "compiled")
    ways = (scan, lambda xs: plain_loop(cell, xs))
    ours, loop = (seconds(lambda way=way: way(xs)[0].square().sum().backward()) for way in ways)
    compare("A user's cell through Scan, forward and backward", case, ours, loop=loop)


OTHER_CASES = {
    **{name: (TOKENS, name, {}) for name in ARCHITECTURES},
    "carry[20]": (STREAM, "lstm", {"truncate": "carry[20]"}),
    "carry[5], batch 10": (
        STREAM,
        "rnn[hidden=100]",
        {"truncate": "carry[5]", "batch": 10, "optimizer": "sgd"},
    ),
    "sliding[10]": (STREAM, "lstm", {"truncate": "sliding[10]"}),
    "10,000 words": (f"{STREAM}[symbols=10000]", "lstm", {}),
    "10,000 words, batch 10": (f"{STREAM}[symbols=10000]", "lstm[hidden=200]", {"batch": 10}),
    "dropout, 2 layers": (TOKENS, "lstm[layers=2,dropout=0.2]", {}),
    "recurrent dropout": (TOKENS, "lstm[recurrent_dropout=0.2]", {}),
    "rmsprop, l2": (TOKENS, "lstm", {"optimizer": "rmsprop[l2=0.001]"}),
    **{
        f"hidden {hidden}, batch {batch}": (TOKENS, f"lstm[hidden={hidden}]", {"batch": batch})
        for hidden, batch in [(128, 1), (256, 1), (256, 4), (512, 4), (512, 8), (1024, 32)]
    },
}


@pytest.mark.parametrize("case", OTHER_CASES)
def test_auto_beside_the_torch_engine(update, compare, case):
    task, architecture, options = OTHER_CASES[case]
    on_torch = update.on_torch(task, architecture, 0.005, **options)
    ours = update(task, architecture, on_torch / 4, seeds=2, **options)
    compare("One update, auto beside the torch engine", case, ours, torch=on_torch)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_building(benchmark, name):
    task, architecture = plugins.load_task("recall"), plugins.load_architecture(name)
    benchmark.group = "building, with tracing, code and the comparison with torch"
    benchmark.pedantic(
        lambda: choose(build(architecture, task), Settings()),
        setup=lambda: compiler._kernels.clear() or reuse._traces.clear(),
        rounds=2,
    )


@pytest.mark.parametrize(
    "spec", ["recall", "chef", "text", f"{STREAM}[symbols=10000]"], ids=lambda s: s[-14:]
)
def test_evaluation(benchmark, compare, spec):
    task = plugins.load_task(spec)
    network = build(plugins.load_architecture("lstm"), task)

    def timed(engine):
        predictor = Predictor(choose(network, Settings(engine=engine)), task)
        return seconds(lambda: predictor.score(data_of(task).held_out("test")))

    ours = benchmark.pedantic(timed, ["compiled"])
    compare("Scoring the test set with an lstm", spec[-27:], ours, torch=timed("torch"))
