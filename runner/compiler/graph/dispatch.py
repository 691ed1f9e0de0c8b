"""What is shared by the modes that watch the operations which torch dispatches."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode


class DispatchMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operation imports torch._dynamo, which takes a second


def name_of(func: Any) -> str:
    return str(func.overloadpacket.__name__)
