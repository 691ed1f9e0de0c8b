"""What a sweep costs besides training, and how it stands up to kills. Whole processes are timed."""

import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from runner.store import FILE_NAME, Store

ROOT = Path(__file__).parents[2]
TINY = ["-t", "recall[delay=1]", "-a", "rnn[hidden=2]", "--lr", "0.01", "--steps", "1"]
MANY = 10_000


def start(*arguments):
    command = [sys.executable, "-m", "runner", *map(str, arguments)]
    return psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def seconds(*arguments, status=0):
    began = time.perf_counter()
    assert start(*arguments).wait() == status
    return time.perf_counter() - began


def stored(out):
    """Runs by key, as text."""
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(out / FILE_NAME)) as database:
        return dict(database.execute("SELECT key, record FROM runs"))
    return {}


def note(benchmark, capsys, **figures):
    benchmark.extra_info.update(figures)
    with capsys.disabled():
        print(f"\n{benchmark.name}:", *(f"{name}={value:.3g}" for name, value in figures.items()))


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return ["run", *TINY, "--seeds", MANY, "--no-report", "--out", tmp_path_factory.mktemp("many")]


def test_ten_thousand_tiny_runs(benchmark, capsys, many):
    """The coordinator's own CPU time, at most 5 ms a run, and its memory while runs come in."""
    samples = []

    def sweep():
        process = start(*many)
        while process.poll() is None:
            with suppress(psutil.Error):
                samples.append((sum(process.cpu_times()[:2]), process.memory_info().rss / 2**20))
            time.sleep(0.1)
        assert process.returncode == 0

    benchmark.pedantic(sweep)
    assert len(stored(many[-1])) == MANY
    early, late = (samples[int(share * len(samples))][1] for share in (0.2, 0.8))
    cpu = max(spent for spent, _ in samples)
    note(benchmark, capsys, ms_per_run=1000 * cpu / MANY, early_mib=early, late_mib=late)


def test_repeating_ten_thousand_runs(benchmark, many):
    """At most 5 s."""
    seconds(*many)
    benchmark.pedantic(seconds, many, rounds=3)


def test_two_workers_against_one(benchmark, capsys, tmp_path):
    """The default sweep; the target is 1.8."""

    def sweep(workers):
        return seconds("run", "--no-report", "--workers", workers, "--out", tmp_path / str(workers))

    one = sweep(1)
    note(benchmark, capsys, speedup=one / benchmark.pedantic(sweep, [2]))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["list"], 0),
        (["run", "--dry-run"], 0),
        (["run", "-a", "lstm[hidden=1000000]"], 2),
        (["run", "-t", "recall[delay=1000000000]"], 2),
    ],
    ids=["help", "list", "planning", "too wide", "too long"],
)
def test_start_up(benchmark, arguments, status):
    benchmark.pedantic(seconds, arguments, {"status": status}, rounds=3)


def test_twenty_kills_at_random_moments(benchmark, tmp_path):
    """No finished run is lost or stored twice, and the end is that of an unbroken sweep."""
    sweep = ["run", "-t", "recall[delay=5]", "-a", "gru[hidden=8,dropout=0.1]", "--lr", 0.01]
    sweep += ["--steps", 100, "--no-early-stop", "--seeds", 400, "--no-report", "--out"]
    out, moments = tmp_path / "broken", random.Random(0)

    def kill_twenty_times():
        for kill in range(20):
            before, process = stored(out), start(*sweep, out)
            while kill % 4 and len(stored(out)) == len(before):  # each fourth hits the start-up
                assert process.poll() is None
                time.sleep(0.02)
            time.sleep(moments.uniform(0, 0.1 if kill % 4 else 1.5))
            before, workers = stored(out), process.children(recursive=True)
            assert process.poll() is None
            process.kill()
            process.wait()
            for worker in psutil.wait_procs(workers, timeout=2)[1]:
                assert worker.status() == psutil.STATUS_ZOMBIE
            assert before.items() <= stored(out).items()
        seconds(*sweep, out)

    def results(folder):
        with Store.open(folder) as store:
            return [
                replace(r, outcome=replace(r.outcome, train_seconds=0, solved_seconds=0))
                for r in store.records()
            ]

    benchmark.pedantic(kill_twenty_times)
    seconds(*sweep, tmp_path / "unbroken")
    assert len(results(out)) == 400
    assert results(out) == results(tmp_path / "unbroken")
