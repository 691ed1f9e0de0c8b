"""What a GPU needs of a run, checked on the CPU. None of these tests uses a real GPU."""

import pytest
import torch
from networks import architecture_of
from torch import nn
from torch.overrides import TorchFunctionMode

from runner.architecture import Options
from runner.contracts.stages import tensors_in
from runner.network import build
from runner.plugins import load_architecture, load_task
from runner.settings import Settings
from runner.training import train
from runner.training.data import data_of
from runner.training.engines import choose
from runner.training.precision import use_full_float32

RECALL = load_task("recall[delay=3]")


class CudnnCalls(TorchFunctionMode):
    """Collects the first state and the weights of each call that cuDNN would get on a GPU."""

    def __init__(self):
        self.arguments = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu):
            self.arguments.append((tensors_in(args[1]), args[2]))
        return func(*args, **kwargs or {})


def cudnn_calls(spec):
    """Those of a run's first update, in which the weights are the engine's."""
    settings = Settings(engine="torch")
    engine = choose(build(load_architecture(spec), RECALL), settings)
    block = next(data_of(RECALL).blocks(settings))
    engine.load(block.batch)
    with CudnnCalls() as calls:
        engine.learn(next(iter(block.slices)))
    assert calls.arguments
    return calls.arguments


@pytest.mark.parametrize(
    "spec",
    [
        "lstm[bias=false]",
        "torch.nn:LSTMCell[bias=false]",
        "torch.nn:GRUCell[bias=false]",
        "torch.nn:RNNCell[bias=false]",
        "torch.nn:LSTM[bias=false]",
        "torch.nn:GRU[bias=false]",
    ],
)
def test_cudnn_cannot_take_the_flat_weights_for_its_own_buffer(spec):
    """It does so only if a layer's first weight lies at the start of its storage."""
    for _, weights in cudnn_calls(spec):
        assert weights[0].data_ptr() != weights[0].untyped_storage().data_ptr()


@pytest.mark.parametrize("name", ["lstm", "gru", "rnn", "birnn", "torch.nn:LSTMCell"])
def test_a_learned_first_state_is_contiguous(name):
    for state, _ in cudnn_calls(f"{name}[learn_state=true]"):
        assert all(part.is_contiguous() for part in state)


@pytest.mark.parametrize(
    "lower",
    [
        lambda: setattr(torch.backends.cudnn, "allow_tf32", True),  # torch's default
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(torch.backends, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends.cudnn, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_a_run_computes_in_full_float32_whatever_a_plug_in_has_set(lower):
    backends, seen = torch.backends, set()
    kinds = (backends.cudnn.rnn, backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.matmul)

    class Lowering(nn.RNNCell):
        def __init__(self, input_size, hidden_size):
            super().__init__(input_size, hidden_size)
            lower()

        def forward(self, x, h):
            if self.weight_hh.grad is not None:  # in the run, and not in a trial of the cell
                seen.update(kind.fp32_precision for kind in kinds)
            return super().forward(x, h)

    architecture = architecture_of(Lowering, options=Options(hidden=4))
    try:
        train(RECALL, architecture, Settings(steps=2, engine="torch"))
    finally:
        use_full_float32()
    assert seen
    assert seen <= {"ieee", "none"}
