"""Clipping and Adam in machine code: calling torch.optim costs more than a small update does."""

import math
from collections.abc import Callable
from functools import cache

from llvmlite import ir

from runner.compiler.machine_code.code import DOUBLE, FLOAT, INDEX, POINTER, Code, Value, vector
from runner.compiler.machine_code.machine import Machine


@cache
def adam(machine: Machine) -> Callable[..., float]:
    """adam(weights, gradients, moments, settings, size, step, share) → the norm before clipping.

    `moments` holds `size` means, then `size` mean squares. `settings` holds float64s: the rate,
    both betas, eps, AdamW's weight decay and the largest norm. The update uses `share` of the
    rate. If the norm is not finite, nothing moves.
    """
    code = Code(module := ir.Module(), "adam", [POINTER] * 4 + [INDEX, INDEX, DOUBLE], DOUBLE)
    weights, gradients, means, settings, size, step, share = code.arguments
    rate, beta1, beta2, eps, decay, clip = ((settings + 2 * at).load(DOUBLE) for at in range(6))
    rate *= share
    squares = means + size
    # The weights are taken two registers at a time, and those that are left over one at a time.
    wide = 2 * machine.width
    whole = size & -wide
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
        updates = step.cast("sitofp", DOUBLE)
        correction1 = 1.0 - beta1.intrinsic("pow", updates)
        correction2 = (1.0 - beta2.intrinsic("pow", updates)).intrinsic("sqrt")
        shrink = (norm > clip).select(clip / norm, 1.0)
        step_size, floor = rate / correction1 * correction2, eps * correction2

        def single(factor: Value) -> Value:
            """A factor in single precision, in each lane. LLVM moves this out of the loop."""
            return factor.cast("fptrunc", FLOAT).splat(lanes)

        for lanes, start, stop in spans:
            with code.loop(start, stop, lanes) as at:
                gradient = (gradients + at).load(vector(lanes)) * single(shrink)
                mean = (means + at).load(vector(lanes))
                mean += (gradient - mean) * single(1.0 - beta1)
                square = (squares + at).load(vector(lanes)) * single(beta2)
                square += gradient * single(1.0 - beta2) * gradient
                (means + at).store(mean)
                (squares + at).store(square)
                change = mean * single(step_size) / (square.intrinsic("sqrt") + single(floor))
                decayed = (weights + at).load(vector(lanes)) * single(1.0 - rate * decay)
                (weights + at).store(decayed - change)
    code.builder.ret(norm.raw)
    return machine.load(module, "adam")
