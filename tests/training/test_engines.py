"""A run on the compiled engine gives torch's result, or falls back and says why."""

import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from agreement import planned_for

import runner
from runner.contracts.errors import InputError
from runner.network import build
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training.data import data_of
from runner.training.engines import choose
from runner.training.updates import Updater

CELL = """
import torch
import torch.nn.functional as F
from runner import Affine, Cell

class Mine(Cell):
    calls = 0

    def __init__(self, input_size: int, hidden_size: int):
        super().__init__(hidden_size)
        self.a = Affine(input_size, hidden_size)
        {init}

    def forward(self, x, h):
        z = self.a(x, h)
        {step}
"""


def run(folder, engine, step, init="", task="recall[delay=3]", **options):
    file = folder / f"{engine}.py"
    file.write_text(CELL.format(step=step, init=init) + f"# for {engine}")
    options = {"seeds": 1, "lr": 0.01, "steps": 30, "engine": engine} | options
    runs = runner.sweep(task, f"{file}[hidden=32]", out=folder / engine, **options)
    return runs.iloc[0], runs.curves().iloc[0]["losses"]


def test_an_orthogonal_parametrisation_trains_compiled_as_on_torch(tmp_path):
    init = "self.u = torch.nn.utils.parametrizations.orthogonal(torch.nn.Linear(32, 32))"
    (result, losses), (_, expected) = (
        run(tmp_path, engine, "return (z + self.u(h)).tanh()", init, steps=10)
        for engine in ("compiled", "torch")
    )
    assert (result["status"], result["engine"]) == ("ok", "compiled")
    np.testing.assert_allclose(losses, expected, rtol=1e-3)


def test_a_steep_celu_does_not_diverge(tmp_path):
    options = {"task": "chef", "lr": 0.03, "steps": 600, "early_stop": False}
    result, _ = run(tmp_path, "compiled", "return F.celu(z, 0.05)", **options)
    assert (result["status"], result["accuracy"]) == ("ok", 1)


@pytest.mark.parametrize(
    ("init", "step", "engine"),
    [
        (
            "",
            "Mine.calls += 1; return (z * min(1, 0.05 + 0.2 * (Mine.calls // 50))).tanh()",
            "torch",
        ),
        ("", "return (z / (2 if len(x) > 8 else 1)).tanh()", "torch"),
        ("", "return z.tanh() if torch.is_grad_enabled() else z.sign()", "torch"),
        ("", "return (z / (20 if len(x) > 100 else 1)).tanh()", "compiled"),  # in tests only
        (
            "self.w = torch.nn.Parameter(torch.ones(1)); self.w.register_hook(torch.Tensor.clone)",
            "return (z * self.w).tanh()",
            "torch",
        ),
    ],
)
def test_what_a_trace_would_miss_gives_torchs_result(tmp_path, init, step, engine):
    (found, losses), (expected, on_torch) = (
        run(tmp_path, e, step, init) for e in ("auto", "torch")
    )
    assert found["engine"] == engine
    np.testing.assert_allclose(losses, on_torch, rtol=1e-4)
    assert found["loss"] == pytest.approx(expected["loss"], rel=1e-4)


PROGRAM = """
import runner, torch

for engine in ("torch", "auto"):
    runs = runner.sweep("chef", "gru", seeds=1, lr=0.01, steps=2, engine=engine, out=engine)
    assert (runs.iloc[0]["status"], runs.iloc[0]["engine"]) == ("ok", "torch")
    runner.Scan(torch.nn.GRUCell(2, 3), engine)(torch.ones(2, 2, 2))
"""


def test_without_a_working_llvmlite_everything_runs_on_torch(tmp_path):
    (tmp_path / "llvmlite.py").write_text("raise OSError('no libllvmlite')")
    paths = os.pathsep.join(map(str, [tmp_path, Path(runner.__file__).parents[1]]))
    environment = os.environ | {"PYTHONPATH": paths, "COLUMNS": "999"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    reason = "runs on torch: the compiler failed (OSError: no libllvmlite)"
    assert (done.stdout + done.stderr).count(reason) == 2  # by the sweep and by Scan, under auto


def lose_a_private_name(monkeypatch):
    monkeypatch.delattr("torch._decomp.decomposition_table")
    for name in list(sys.modules):
        if name.endswith((".graph.tracer", ".graph.trace", "compiler.compile", ".compiled")):
            monkeypatch.delitem(sys.modules, name)


def break_llvm(monkeypatch):
    monkeypatch.setattr("runner.compiler.compile._kernels", {})
    monkeypatch.setattr("llvmlite.binding.parse_assembly", Mock(side_effect=RuntimeError("LLVM")))


@pytest.mark.parametrize(
    ("damage", "cause"), [(lose_a_private_name, "ImportError"), (break_llvm, "RuntimeError: LLVM")]
)
def test_a_failure_of_the_compiler_is_a_reason_to_fall_back(damage, cause, monkeypatch):
    network = build(load_architecture("gru[hidden=4]"), load_task("chef"))
    monkeypatch.setattr("runner.compiler.reuse._traces", {})
    damage(monkeypatch)
    engine = choose(network, Settings())
    assert engine.name == "torch"
    assert engine.reason.startswith(f"the compiler failed ({cause}")
    with pytest.raises(InputError, match=cause):
        choose(network, Settings(engine="compiled"))
    with pytest.warns(UserWarning, match=cause):
        assert runner.Scan(torch.nn.GRUCell(2, 3))(torch.ones(2, 2, 2))[0].shape == (2, 2, 3)


@pytest.mark.parametrize("batch", [1, 2, 10])
@pytest.mark.parametrize(
    ("task", "architecture", "options"),
    [
        ("parity[length=9]", "lstm[hidden=20,layers=2,learn_state=true]", {}),
        ("reversal[length=4,answer=aligned]", "birnn[hidden=18,embedding=17]", {}),
        ("echo", "jordan[hidden=33]", {"truncate": "sliding[4]"}),
        ("text[tokens=2000]", "gru[hidden=24]", {"truncate": "carry[150]"}),
    ],
)
def test_vectors_across_units_train_as_torch_does(task, architecture, options, batch):
    task, architecture = load_task(task), load_architecture(architecture)

    def updates(engine):
        settings = Settings(batch=batch, engine=engine, **options)
        updater = Updater(choose(build(architecture, task), settings), settings)
        block = next(data_of(task).blocks(settings))
        updater.engine.load(block.batch)
        scored = [each for each in block.slices if each.scored]
        return [updater.update(each) for each in scored[:4]]

    with planned_for(None, "units"):
        np.testing.assert_allclose(updates("compiled"), updates("torch"), rtol=1e-3)


@pytest.mark.parametrize(("batch", "together"), [(1, 1), (3, 3), (10, 10), (32, 32)])
def test_no_lane_is_left_idle_by_a_small_batch(batch, together):
    network = build(load_architecture("rnn[hidden=32]"), load_task("recall[delay=3]"))
    with planned_for("AVX-512", across=None):
        engine = choose(network, Settings(batch=batch, engine="compiled"))
    assert engine._training.kernel.lanes == together
