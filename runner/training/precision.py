"""Full float32 arithmetic, on a GPU as on the CPU."""

from typing import Any

import torch


def use_full_float32() -> None:
    """Switch off TF32 and bfloat16 for products of float32 numbers, for the rest of the process.

    cuDNN rounds to TF32 by default. A plug-in may also ask for less precision as it is imported or
    built, which would reach every later run of its worker. torch has a newer and an older
    interface for this, and raises an error where the two disagree, so both are set.
    """
    backends: Any = torch.backends
    backends.fp32_precision = backends.cudnn.fp32_precision = "none"
    backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
