"""Numbers and findings in words, alike in the terminal, the tables and the page."""

import math
from collections.abc import Sequence

from runner.records import Record, TaskFacts
from runner.report.summary import Pair, score, validation_merit

NOTHING = "–"
METRICS = {"accuracy": "accuracy (%)", "mse": "MSE", "loss": "loss", "perplexity": "perplexity"}
NOT_HELD_OUT = "Not held out: the task has so few inputs that the test inputs occur in training."
SKIPS_THE_DELAY = "No fair test of memory span: its backward cell reads the first steps last."


def figure(facts: TaskFacts, value: float | None) -> str:
    """A score, with accuracy in percent."""
    if value is None:
        return NOTHING
    if facts.metric == "accuracy":
        return "100" if percent(value) == 100 else f"{percent(value):.1f}"
    return number(value)


def percent(share: float) -> float:
    """Rounded down to a tenth, so that 98.97 cannot pass for 99."""
    return math.floor(share * 1000 + 1e-4) / 10


def with_unit(facts: TaskFacts, value: float | None) -> str:
    return figure(facts, value) + "%" * (facts.metric == "accuracy" and value is not None)


def with_metric(facts: TaskFacts, value: float) -> str:
    """A score that names its metric, unless a percent sign does."""
    name = "" if facts.metric == "accuracy" else f"{METRICS[facts.metric]} "
    return name + with_unit(facts, value)


def number(value: float) -> str:
    """Four significant digits from 1 up, and three below."""
    size = abs(value)
    if 1000 <= size < 1e7:
        return f"{value:,.0f}"
    if 1e-3 <= size < 1000:
        return f"{value:#.{4 if size >= 0.1 else 3}g}".rstrip(".")
    return (
        f"{value:.{3 if size > 1 else 2}e}".replace("e-0", "e-").replace("e+0", "e")
        if size
        else "0"
    )


def count(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def span(facts: TaskFacts, ends: tuple[float, float] | None) -> str:
    return NOTHING if ends is None else "–".join(figure(facts, end) for end in ends)


def median(pair: Pair, *, unit: bool = False) -> str:
    """A pair's score, or why it has none."""
    if pair.median is None:
        return "failed" if pair.status == "failed" else "n/a"
    return (with_unit if unit else figure)(pair.facts, pair.median)


def tally(pair: Pair) -> str:
    """What stands under the median in the grid."""
    if pair.solved is not None or not pair.scored:
        return solved(pair) if pair.scored else ""
    return "beats baseline" if beats(pair, pair.facts.baseline) else "no better"


def solved(pair: Pair) -> str:
    return NOTHING if pair.solved is None else f"{pair.solved} of {len(pair.scored)}"


def recipe(run: Record) -> str:
    """How a run trained, but for its rate and budget."""
    parts = [
        run.settings.optimizer,
        f"clip {run.settings.clip:g}" if run.settings.clip else "no clipping",
        f"batch {run.settings.batch}",
    ]
    parts += [
        run.settings.truncate or "",
        f"{run.settings.examples:,} fixed examples" if run.settings.examples else "",
    ]
    return ", ".join(filter(None, [*parts, "no early stop" * (not run.settings.early_stop)]))


def yardsticks(facts: TaskFacts) -> str:
    """The metric and all that it stands beside."""
    parts = [
        f"test {METRICS[facts.metric].removesuffix(' (%)')}",
        f"baseline {with_unit(facts, facts.baseline)}",
        *(f"{name}: {with_unit(facts, value)}" for name, value in facts.references.items()),
        *[f"solved at {with_unit(facts, facts.threshold)}"] * (facts.threshold is not None),
    ]
    return "; ".join(parts)


def mishaps(pair: Pair) -> list[str]:
    """What became of the seeds that did not run to their end."""
    if pair.status == "not_applicable":
        return [f"not applicable: {pair.reason}"]
    lines = []
    if diverged := pair.count("diverged"):
        lines.append(f"{diverged} of {len(pair.runs)} seeds diverged, scored as the baseline")
    if failed := [run for run in pair.runs if run.outcome.status == "failed"]:
        why = gist(failed[0].outcome.reason)
        lines.append(f"{len(failed)} of {len(pair.runs)} seeds failed: {why}")
    return lines


def gist(reason: str | None) -> str:
    """A reason's first line, without the frames that may follow it."""
    return ((reason or "").strip() or "no reason given").splitlines()[0].removesuffix(".")


def caveats(pairs: Sequence[Pair]) -> list[str]:
    """What a reader of one task's scores must know."""
    facts = task_facts(pairs)
    backwards = [f"{pair.label}: {SKIPS_THE_DELAY}" for pair in pairs if pair.skips_the_delay]
    return [*facts.notes, *[NOT_HELD_OUT] * (not facts.held_out), *backwards]


def task_facts(pairs: Sequence[Pair]) -> TaskFacts:
    return next((pair for pair in pairs if pair.scored), pairs[0]).facts


def simple_predictors(facts: TaskFacts) -> dict[str, float]:
    return {"the baseline": facts.baseline, **facts.references}


def against_simple_predictors(pairs: Sequence[Pair]) -> str | None:
    """On real data: whether the model that validation chose is worth having."""
    scored = [pair for pair in pairs if pair.scored]
    if not scored or (facts := scored[0].facts).threshold is not None:
        return None
    chosen = max(scored, key=lambda pair: validation_merit(pair.scored))
    sentences = [
        f"Validation chooses {chosen.label}, which scores {with_unit(facts, chosen.median)}."
    ]
    for name, value in simple_predictors(facts).items():
        rival = f"{name} ({with_unit(facts, value)})"
        if beats(chosen, value):
            sentences.append(f"It beats {rival} {margin(chosen, value)}.")
        elif any(beats(pair, value) for pair in scored):
            sentences.append(f"It does not beat {rival}.")
        else:
            sentences.append(f"No model beats {rival}.")
    return " ".join(sentences)


def beats(pair: Pair, value: float) -> bool:
    return pair.median is not None and pair.facts.sign * (pair.median - value) > 0


def margin(pair: Pair, value: float) -> str:
    """By how much, and how reliably, a pair beats `value`."""
    sign = pair.facts.sign
    wins = sum(sign * (score(run, run.outcome.test) - value) > 0 for run in pair.scored)
    gap = abs((pair.median or 0.0) - value)
    size = f"{gap * 100:.1f} points" if pair.facts.metric == "accuracy" else f"{gap / value:.1%}"
    return f"by {size}, in {wins} of {len(pair.scored)} seeds"


def initialisations(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """Each way that weights were set, with the rows that had it."""
    rows: dict[str, dict[str, None]] = {}
    for pair in pairs:
        for run in pair.scored:
            if run.outcome.initialisation:
                rows.setdefault(run.outcome.initialisation, {})[pair.label] = None
    return {scheme: list(labels) for scheme, labels in rows.items()}
