"""Clipping and Adam in machine code: calling torch.optim costs more than a small update does."""

import ctypes
import math
from collections.abc import Callable
from functools import cache

from llvmlite import ir

from runner.compiler.machine_code.code import DOUBLE, FLOAT, INDEX, POINTER, Code, vector
from runner.compiler.machine_code.machine import Machine


@cache
def adam(machine: Machine) -> Callable[..., float]:
    """adam(weights, gradients, moments, settings, size, step) → the norm before clipping.

    `moments` holds `size` means, then `size` mean squares. `settings` holds float64s: the rate,
    both betas, eps and the largest norm. If the norm is not finite, nothing moves.
    """
    code = Code(module := ir.Module(), "adam", [POINTER] * 4 + [INDEX] * 2, DOUBLE)
    weights, gradients, means, settings, size, step = code.arguments
    rate, beta1, beta2, eps, clip = ((settings + 2 * index).load(DOUBLE) for index in range(5))
    whole, squares = size & -(wide := 2 * machine.width), means + size
    spans = ((wide, code.index(0), whole), (1, whole, size))

    total = code.constant(0.0, DOUBLE)
    for lanes, start, stop in spans:
        sums = code.variable(code.constant(0.0, vector(lanes, DOUBLE)))
        with code.loop(start, stop, lanes) as at:
            gradient = (gradients + at).load(vector(lanes)).cast("fpext", DOUBLE)
            sums.increase(gradient * gradient)
        total += sums.load(vector(lanes, DOUBLE)).sum()
    norm = total.intrinsic("sqrt")

    with code.when(norm < math.inf):
        first, second = (
            1.0 - b.intrinsic("pow", step.cast("sitofp", DOUBLE)) for b in (beta1, beta2)
        )
        shrink, root = (norm > clip).select(clip / norm, 1.0), second.intrinsic("sqrt")
        factors = (shrink, 1.0 - beta1, beta2, 1.0 - beta2, rate / first * root, eps * root)
        for lanes, start, stop in spans:
            kind = vector(lanes)
            scale, new1, old2, new2, stride, floor = (
                f.cast("fptrunc", FLOAT).splat(lanes) for f in factors
            )
            with code.loop(start, stop, lanes) as at:
                gradient, mean = (gradients + at).load(kind) * scale, (means + at).load(kind)
                mean += (gradient - mean) * new1
                square = (squares + at).load(kind) * old2 + gradient * new2 * gradient
                (means + at).store(mean)
                (squares + at).store(square)
                (weights + at).increase(-(mean * stride / (square.intrinsic("sqrt") + floor)))
    code.builder.ret(norm.raw)
    return machine.load(module, "adam", ctypes.c_double)
