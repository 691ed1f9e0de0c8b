"""Export and report, on made-up runs in the shape of the default sweep and of a large one."""

import subprocess
import sys

import pytest

from runner.report.export import export
from tests.report.invented import stored, sweep

SHAPES = {"4x6": (4, 6), "30x20": (30, 20)}


@pytest.fixture(scope="module", params=SHAPES)
def folder(request, tmp_path_factory):
    return stored(tmp_path_factory.mktemp(request.param), sweep(*SHAPES[request.param]))


@pytest.mark.benchmark(group="report, whole process")
def test_report(benchmark, folder):
    command = [sys.executable, "-m", "runner", "report", str(folder)]
    benchmark.pedantic(subprocess.check_call, (command,), rounds=1)
    size = benchmark.extra_info["bytes"] = (folder / "report.html").stat().st_size
    assert size < 10_000_000


@pytest.mark.benchmark(group="export")
@pytest.mark.parametrize(
    "options",
    [{}, {"format": "csv"}, {"format": "latex", "summary": True}, {"curves": True}],
    ids=["json", "csv", "latex-summary", "curves"],
)
def test_export(benchmark, folder, options):
    assert benchmark.pedantic(lambda: sum(map(len, export(folder, **options))), rounds=1)
