import math

import numpy as np
import pytest
from llvmlite import ir
from scipy import special

from runner.compiler.denormals import denormals_flushed
from runner.compiler.machine_code.code import INDEX, POINTER, Code, vector
from runner.compiler.machine_code.functions import FUNCTIONS
from runner.compiler.machine_code.machine import host

EXACT = {
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "tanh")},
    "sigmoid": special.expit,
    "erf": special.erf,
    "atan": np.arctan,
}


def compiled(name, xs):
    code = Code(module := ir.Module(), "apply", [POINTER, INDEX])
    values, size = code.arguments
    with code.loop(0, size, 8) as at:
        (values + at).store(FUNCTIONS[name]((values + at).load(vector(8))))
    code.builder.ret_void()
    results = np.resize(xs, len(xs) + 8).astype(np.float32)
    host().load(module, "apply")(results.ctypes.data, len(xs))
    return results[: len(xs)]


@pytest.mark.parametrize("name", EXACT)
def test_within_four_ulp_near_zero_too(name):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 50_000), np.linspace(0, 87, 100_000)])
    xs = np.concatenate([sizes, -sizes]).astype(np.float32)
    with np.errstate(all="ignore"):
        exact = EXACT[name](xs.astype(np.float64))
    normal = (np.abs(exact) > 2e-38) & (np.abs(exact) < 3e38)
    error = np.abs(compiled(name, xs)[normal] - exact[normal])
    assert (error / np.spacing(np.abs(exact[normal]).astype(np.float32))).max() <= 4


@pytest.mark.parametrize("name", EXACT)
def test_nan_infinities_and_zero_are_as_in_numpy(name):
    xs = np.array([math.nan, math.inf, -math.inf, 0, -1, -2, 100, -200], np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(name, xs), EXACT[name](xs), rtol=1e-6, atol=1e-38)


def test_denormals_are_flushed_inside_and_not_after():
    tiny = np.float32(1e-30)
    with denormals_flushed():
        with denormals_flushed():
            pass
        assert tiny * np.float32(1e-10) == 0
    assert tiny * np.float32(1e-10) > 0
