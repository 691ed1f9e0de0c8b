"""The exported fields: a row for each run, or for each pair. What does not apply is None."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypeAlias

from runner.records import Curves, Record
from runner.report.summary import Pair, has_score

Row: TypeAlias = dict[str, Any]


def run_rows(pairs: Sequence[Pair]) -> list[Row]:
    return [_run_row(run, run.lr == pair.lr) for pair in pairs for run in pair.trials]


def _run_row(run: Record, selected: bool) -> Row:
    outcome, facts = run.outcome, run.facts
    return {
        "task": run.task,
        "architecture": run.architecture,
        "seed": run.seed,
        "lr": run.lr,
        **run.settings.exported(),
        "selected": selected,
        "status": outcome.status,
        "reason": outcome.reason,
        "engine": outcome.engine,
        "parameters": outcome.parameters,
        "steps": outcome.steps if has_score(run) else None,
        "train_seconds": outcome.train_seconds,
        "train_loss": outcome.train_loss,
        **asdict(outcome.test),
        "baseline": facts.baseline,
        "solved": outcome.solved,
        "held_out": facts.held_out,
        "accuracy_by_length": dict(outcome.accuracy_by_length) or None,
        "grad_norm_max": outcome.grad_norm_max,
        "clipped_share": outcome.clipped_share,
        "metric": facts.metric,
        "validation": outcome.validation.of(facts.metric),
        "updates_to_solve": outcome.solved_at,
        "seconds_to_solve": outcome.solved_seconds,
        "initialisation": outcome.initialisation,
        "key": run.key,
    }


def pair_row(pair: Pair) -> Row:
    run = pair.runs[0]
    low, high = pair.range or (None, None)
    interval_low, interval_high = pair.interval or (None, None)
    return {
        "task": pair.task,
        "architecture": pair.architecture,
        "lr": None if pair.status == "not_applicable" else pair.lr,
        **run.settings.exported(),
        "status": pair.status,
        "reason": None if pair.status == "ok" else pair.reason,
        "metric": pair.facts.metric,
        "median": pair.median,
        "min": low,
        "max": high,
        "interval_low": interval_low,
        "interval_high": interval_high,
        "scores": list(pair.scores),
        "baseline": pair.facts.baseline,
        "references": dict(pair.facts.references) or None,
        "seeds": len(pair.scored),
        "solved": pair.solved,
        "diverged": pair.count("diverged"),
        "failed": pair.count("failed"),
        "updates_to_solve": pair.updates_to_solve,
        "seconds_to_solve": pair.seconds_to_solve,
        "held_out": pair.facts.held_out,
        "parameters": pair.parameters,
        "initialisation": (pair.scored or pair.runs)[0].outcome.initialisation,
    }


def curve_fields(curves: Curves) -> Row:
    probes = curves.probes
    series = {
        "losses": curves.losses.tolist(),
        "grad_norms": curves.grad_norms.tolist(),
        "gradient_flow": [probe.gradient_flow.tolist() for probe in probes],
        "checkpoints": [probe.step for probe in probes],
        "weight_gradients": [dict(probe.weight_gradients) for probe in probes],
        "growth": [probe.growth for probe in probes],
        "validation_steps": curves.validation_steps.tolist(),
        "validation_scores": curves.validation_scores.tolist(),
        "validation_losses": curves.validation_losses.tolist(),
    }
    return {name: values or None for name, values in series.items()}


def finite(value: Any) -> Any:
    """`value` with None for every inf and NaN in it, which JSON cannot hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    return [finite(item) for item in value] if isinstance(value, list) else value
