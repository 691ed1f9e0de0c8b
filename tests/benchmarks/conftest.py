"""Besides pytest-benchmark's own table: each comparison's ratios and their geometric mean."""

import os
from collections import defaultdict
from statistics import geometric_mean

import pytest

_COMPARISONS = defaultdict(list)


@pytest.fixture
def compare():
    """compare(title, case, ours, **others): a row of seconds, and how many times faster ours is."""

    def add(title, case, ours, note="", **others):
        _COMPARISONS[title].append((case, ours, others, note))

    return add


@pytest.fixture
def one_core():
    """JAX would spread over all the cores that it may use. Workers inherit the limit."""
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("this system cannot hold a process to one core")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    yield
    os.sched_setaffinity(0, cores)


def pytest_terminal_summary(terminalreporter):
    for title, rows in _COMPARISONS.items():
        terminalreporter.section(title)
        ratios = [min(others.values()) / ours for _, ours, others, _ in rows]
        for (case, ours, others, note), ratio in zip(rows, ratios, strict=True):
            times = (f"{name} {1e3 * s:9.3f} ms" for name, s in {"ours": ours, **others}.items())
            terminalreporter.line(f"{case:<38}{'  '.join(times)}{ratio:7.2f}x  {note}")
        terminalreporter.line(
            f"geometric mean {geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x"
        )
