"""Every built-in plug-in keeps its contract, by the checks of `recurbench check`."""

import pytest

from runner import plugins
from runner.inspection.architecture_checks import check_architecture
from runner.inspection.task_checks import check_task

TASK_VARIANTS = [
    "chef[feed=own]",
    "reversal[answer=aligned]",
    "reversal[answer=vector]",
    "reversal[length=8,symbols=2,beyond=20]",
    "text[unit=word]",
]
CELL_VARIANTS = [
    "rnn[activation=sigmoid,delays=(1,3),feedback=true]",
    "rnn[activation=relu,delays=2]",
    "rnn[activation=linear]",
    "lstm[peephole=true,coupled=true,forget_bias=1]",
    "lstm[activation=relu,gate_activation=hard_sigmoid,bias=false]",
    "lstm[input_gate=false,forget_gate=false,output_gate=false]",
    "gru[reset_after=false]",
    "tdnn[window=1]",
    "slstm[heads=2,forget=exp]",
    "selective-ssm[negative_eigenvalues=true,layers=1,block=false]",
    "deltanet[negative_eigenvalues=true,head_size=2,layers=1,block=false]",
    "stack-rnn[depth=2,test_depth=5]",
    "transformer[positions=none]",
]


def failures(checked):
    return [f"{check.name}: {check.words}" for check in checked if not check.passed]


@pytest.mark.parametrize("spec", [*plugins.builtin("tasks"), *TASK_VARIANTS])
def test_task(spec):
    assert not failures(check_task(plugins.load_task(spec)))


@pytest.mark.parametrize("spec", [*plugins.builtin("architectures"), *CELL_VARIANTS])
def test_architecture_and_that_the_engines_agree_on_it(spec):
    small = f"{spec[:-1]},hidden=6]" if spec.endswith("]") else f"{spec}[hidden=6]"
    architecture = plugins.load_architecture(small)
    checked = list(check_architecture(architecture, plugins.load_task("recall[delay=9]")))
    assert not failures(checked)
    # A cell compiles only once its outputs and gradients have matched torch's.
    assert checked[-1].words.startswith("compiled: it passed")
