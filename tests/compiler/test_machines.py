"""The same source makes right code for other processors."""

import platform

import pytest
import torch
from agreement import ACROSS, assert_agrees, planned_for
from published_cells import LayerNormLSTM
from torch import nn

from runner.compiler import compile as compiler
from runner.compiler.graph.trace import Interface, Trace
from runner.compiler.machine_code.machine import Machine, host
from runner.network.recurrence import Recurrence

X86 = "x86_64-unknown-linux-gnu"


def assembly(machine, batch):
    cell = nn.LSTMCell(3, 20)
    interface = Interface({"x": torch.rand(2, 2, 3)}, ("y",))
    trace = Trace([Recurrence(cell).stage("x", "y")], list(cell.parameters()), interface)
    plan = compiler.plan_for(trace, machine, batch)
    return machine.assembly(compiler.emit(trace, plan, machine).module)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="runs x86 code")
@pytest.mark.parametrize(("features", "width"), [("+avx,+avx2,+fma", 8), ("", 4)])
@pytest.mark.parametrize("rows", [3, 16])
@pytest.mark.parametrize("across", ACROSS)
def test_without_avx512_and_without_avx(features, width, rows, across):
    if not set(filter(None, features.split(","))) <= set(host().features.split(",")):
        pytest.skip("this processor lacks AVX2")
    machine = Machine(host().triple, "x86-64", features)
    assert machine.width == width
    with planned_for(None, across, rows, machine):
        assert_agrees(LayerNormLSTM(3, 11), torch.randn(4, rows, 3), tolerance=1e-4)


@pytest.mark.parametrize(
    ("machine", "present", "absent"),
    [
        (Machine(X86, "x86-64", "+avx,+avx2,+fma"), "ymm", "zmm"),
        (Machine(X86, "x86-64", ""), "xmm", "ymm"),
        (Machine("aarch64-unknown-linux-gnu", "generic", "+neon"), "fmla", "xmm"),
    ],
)
@pytest.mark.parametrize("batch", [1, 32])
def test_code_uses_the_registers_of_its_machine(machine, present, absent, batch):
    text = assembly(machine, batch)
    assert present in text
    assert absent not in text
