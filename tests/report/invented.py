"""Made-up runs, for tests of what is done with runs once they exist."""

import io
import zlib
from dataclasses import replace

import numpy as np
from rich.console import Console

from runner.analysis.pairs import summarise
from runner.method import METHOD
from runner.records import Curves, Example, Outcome, Probe, Record, Result, Scores, TaskFacts
from runner.report.files import OutputFolder
from runner.report.page import write_report
from runner.report.render import terminal
from runner.settings import Settings
from runner.store import StoredRun, Writer, pack_result

AWKWARD = ("<script>", "=1+1", r"$\x$", "a_b&c")
ACCURACY = TaskFacts("accuracy", baseline=0.125, threshold=0.99, held_out=True, horizon=20)
REAL = TaskFacts("mse", 4.0, None, held_out=True, horizon=20, references={"seasonal naive": 3.0})


def run(test=1.0, *, validation=None, train=None, loss=0.1, facts=ACCURACY, outcome=None, **fields):
    """A run with these scores. `outcome` overrides fields of its outcome."""

    def scores(value):
        return Scores(**{"loss": loss, facts.metric: test if value is None else value})

    solved = facts.is_solved(test)
    figures = Outcome(
        "ok",
        engine="compiled",
        initialisation="orthogonal",
        parameters=5000,
        steps=200,
        train_seconds=0.5,
        train_loss=loss,
        train=scores(train),
        validation=scores(validation),
        test=scores(test),
        solved=solved,
        solved_at=150 if solved else None,
        solved_seconds=0.4 if solved else None,
        grad_norm_max=5.0,
        clipped_share=0.25,
    )
    usual = {
        "task": "recall[delay=19]",
        "architecture": "rnn",
        "method": METHOD,
        "sources": {},
        "params": None,
        "outdated": False,
    }
    usual |= {name: fields.pop(name) for name in usual if name in fields}
    settings = Settings(**{"steps": fields.pop("budget", 200)} | fields)
    key = repr([*usual.values(), settings])
    outcome = replace(figures, **outcome or {})
    return Record(key, settings=settings, facts=facts, outcome=outcome, **usual)


def seeds(*scores, **fields):
    return [run(score, seed=seed, **fields) for seed, score in enumerate(scores)]


def unscored(status, reason, **fields):
    return replace(run(**fields), outcome=Outcome(status, reason))


def diverged(**fields):
    ending = {"status": "diverged", "reason": "the loss was not finite at update 7"}
    return run(fields.get("facts", ACCURACY).baseline, loss=None, outcome=ending, **fields)


def curves(before=0.9, after=0.9, validation_losses=(1.0,) * 8, lags=21, **fields):
    """Curves whose gradient flow changes by the factors `before` and `after` at each lag."""
    weights = {"layer 1: recurrent": 0.5, "readout: weight": 2.0}
    steps = 25 * np.arange(1, len(validation_losses) + 1)
    usual = Curves(
        losses=np.geomspace(2, 0.1, 200),
        grad_norms=np.linspace(5, 0.5, 200),
        validation_steps=steps,
        validation_scores=np.linspace(0.1, 0.5, len(steps)),
        validation_losses=np.array(validation_losses),
        probes=tuple(
            Probe(step, 3.0 * factor ** np.arange(lags), weights, factor)
            for step, factor in [(0, before), (200, after)]
        ),
        examples=(Example(("A", "1", "?"), ("", "", "A"), ("", "", "B"), (False, False, True)),),
        activity={"state": np.eye(3), "gate": np.full((3, 3), 0.5)},
    )
    return replace(usual, **fields)


def pair_of(runs, *series):
    """The one pair of these runs, whose seeds have these curves in turn."""
    series = series or [curves()]
    seed = {each.key: each.seed for each in runs}
    [pair] = summarise(runs, lambda key: series[seed[key] % len(series)])
    return pair


def printed(document, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    for part in terminal.render(document, width):
        console.print(part)
    return console.file.getvalue()


def report(folder, *arguments, **options):
    return write_report(OutputFolder(folder, print), *arguments, **options)


def stored(folder, runs):
    """`folder`, with these (record, curves) in its store."""
    with Writer.exclusive(folder) as writer:
        [number] = writer.begin(["recurbench run --seeds 5"], []).values()
        entries = (
            StoredRun(record, number, at, {"torch": "2.13"}, pack_result(Result(None, series)))
            for at, (record, series) in enumerate(runs)
        )
        writer.add(entries, {})
    return folder


def awkward_runs():
    """Awkward words as plug-ins, a column, a note, a reason, symbols, weights and gates."""
    facts = replace(REAL, notes=AWKWARD, references=dict.fromkeys(AWKWARD[:3], 3.0))
    series = curves(
        examples=(Example(AWKWARD, AWKWARD, AWKWARD[::-1], (True,) * 4),),
        probes=(Probe(0, np.ones(3), dict.fromkeys(AWKWARD, 1.0)),),
        activity=dict.fromkeys(AWKWARD, np.eye(4)),
    )
    task = f"forecast[column={' '.join(AWKWARD)}]"
    return [
        *[(run(2.0, task=task, architecture=name, facts=facts), series) for name in AWKWARD],
        (unscored("failed", "</pre><script>alert(1)</script>", task=task, facts=facts), Curves()),
    ]


def sweep(tasks, architectures, seed_count=5, rates=(0.001, 0.003, 0.01)):
    """(record, curves) for a whole cross, with noise enough to cost what real charts cost."""
    for task in range(tasks):
        delay = 10 * (1 + task % 3)
        facts = replace(ACCURACY, difficulty="delay", level=delay, horizon=delay + 1)
        for architecture in range(architectures):
            names = {
                "task": f"task{task // 3}[delay={delay}]",
                "architecture": f"cell{architecture}",
            }
            rng = np.random.default_rng(zlib.crc32(repr(names).encode()))
            skill, decay = rng.uniform(0.1, 1.6), rng.uniform(0.6, 1.03)
            for lr in rates:
                for seed in range(seed_count):
                    yield _noisy(rng, skill, decay, facts=facts, lr=lr, seed=seed, **names)


def _noisy(rng, skill, decay, **fields):
    score = float(np.clip(skill + rng.normal(0, 0.1), 0.1, 1))
    updates = 50 * int(rng.integers(2, 30)) if score >= 0.99 else 2000
    way = 1 / (1 + np.exp(6 - 12 * np.arange(updates) / updates))
    losses = (2.1 - 2.09 * score * way) * rng.lognormal(0, 0.2, updates)
    keys = tuple(map(str, rng.integers(8, size=60)))
    wrong = tuple((rng.random(60) > score).tolist())
    answers = tuple("9" if mistake else key for key, mistake in zip(keys, wrong, strict=True))
    series = curves(
        *decay + rng.normal(0, 0.02, 2),
        validation_losses=losses[49::50],
        lags=fields["facts"].horizon + 1,
        losses=losses,
        grad_norms=rng.lognormal(np.log(skill), 1, updates),
        validation_steps=np.arange(50, updates + 1, 50),
        validation_scores=0.125 + (score - 0.125) * way[49::50],
        examples=(Example(keys, keys, answers, wrong),) * 3,
        activity={} if fields["seed"] else {"state": rng.normal(size=(60, 16))},
    )
    outcome = {"steps": updates}
    if score >= 0.99:
        outcome |= {"solved_at": updates, "solved_seconds": updates * skill / 2000}
    if fields["facts"].level == 30:
        outcome["accuracy_by_length"] = {
            n: max(0.1, score * decay ** (n / 40)) for n in (40, 80, 160)
        }
    return run(score, outcome=outcome, **fields), series
