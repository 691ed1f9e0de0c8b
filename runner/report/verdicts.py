"""One sentence for each pair: the first explanation that its evidence supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, TypeAlias

import numpy as np

from runner import specs
from runner.contracts.task import Array
from runner.records import Curves
from runner.report import flow, wording
from runner.report.summary import Pair, is_solved, progress, score

Kind: TypeAlias = Literal[
    "solved",
    "beats baseline",
    "diverged",
    "does not generalise",
    "gradient cut",
    "still improving",
    "gradient gone",
    "no clear cause",
    "failed",
    "not applicable",
]

IMPROVING = 0.05
"""The share of its validation loss that a run must shed from its third quarter to its last."""
GAP = 0.25
"""How far training must be ahead of test, as a share of the way from the baseline to solved."""


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    sentence: str


@dataclass(frozen=True)
class Evidence:
    """A pair with the curves of its scored seeds, in their order."""

    pair: Pair
    curves: Sequence[Curves]

    def flow(self, checkpoint: int = -1) -> Array | None:
        """The median relative flow, up to the longest lag that the task needs."""
        found = flow.median(flow.by_seed(self.curves, checkpoint))
        return None if found is None else found[: self.pair.facts.horizon + 1]

    def unsolved(self) -> "Evidence":
        """The same without the curves of solved seeds, which say nothing of a failure."""
        seeds = zip(self.pair.scored, self.curves, strict=True)
        return Evidence(self.pair, [curves for run, curves in seeds if not is_solved(run)])


def judge(evidence: Evidence) -> Verdict:
    pair = evidence.pair
    if pair.status == "not_applicable":
        return Verdict("not applicable", f"Not applicable: {wording.gist(pair.reason)}.")
    if not pair.scored:
        return Verdict("failed", f"Failed: {wording.gist(pair.reason)}.")
    if pair.mostly_solved:
        when = f" after {wording.count(pair.updates_to_solve)} updates," * pair.timed
        return Verdict("solved", f"Solved{when} in {wording.solved(pair)} seeds.")
    unsolved = evidence.unsolved()
    if pair.solved is None and wording.beats(pair, pair.facts.baseline):
        more = ", and still improving" if _still_improving(unsolved) else ""
        margin = wording.margin(pair, pair.facts.baseline)
        return Verdict("beats baseline", f"Beats the baseline {margin}{more}.")
    causes = [_diverged, _does_not_generalise, _cut, _still_improving, _gone, _no_cause]
    if pair.facts.needed is None:  # and the splits of real data differ in difficulty
        causes = [_diverged, _still_improving, _no_cause]
    cause = next(filter(None, (cause(unsolved) for cause in causes)))
    aside = f"; solved in {wording.solved(pair)} seeds" if pair.solved else ""
    aside += "; it does not beat the baseline" if pair.solved is None else ""
    return Verdict(cause.kind, f"{cause.sentence}{aside}.")


def _diverged(evidence: Evidence) -> Verdict | None:
    pair = evidence.pair
    diverged = [run for run in pair.scored if run.outcome.status == "diverged"]
    if 2 * len(diverged) < len(evidence.curves):
        return None
    seeds, why = f"{len(diverged)} of {len(pair.scored)} seeds", diverged[0].outcome.reason
    return Verdict("diverged", f"Diverged in {seeds}: {wording.gist(why)}")


def _does_not_generalise(evidence: Evidence) -> Verdict | None:
    pair, facts = evidence.pair, evidence.pair.facts
    train, test = median(score(run, run.outcome.train) for run in pair.scored), median(pair.scores)
    fit = progress(facts, train)
    if fit < 0.9 or fit - progress(facts, test) < GAP:
        return None
    longer = any(run.outcome.accuracy_by_length for run in pair.scored)
    scores = f"{wording.with_unit(facts, train)} against {wording.with_unit(facts, test)}"
    what = "the training lengths but not longer ones" if longer else "training but not test"
    return Verdict("does not generalise", f"Fits {what}: {scores}")


def _cut(evidence: Evidence) -> Verdict | None:
    run = evidence.pair.scored[0]
    needed = run.facts.horizon
    if truncate := run.settings.truncate or (
        run.facts.window and f"carry[window={run.facts.window}]"
    ):
        window = specs.parse(truncate, unnamed="window").parameters["window"]
        if window <= needed:
            where = f"{truncate} stops it short of the {needed} steps needed"
            return Verdict("gradient cut", f"Gradient cut by design: {where}")
    # Only a flow that is also cut before training is the design's doing, and not a dead unit's.
    lags = [None if each is None else flow.cut_at(each) for each in map(evidence.flow, (0, -1))]
    if not all(lags):
        return None
    where = f"it is exactly zero from lag {lags[0]} of the {needed} needed"
    return Verdict("gradient cut", f"Gradient cut by design: {where}")


def _still_improving(evidence: Evidence) -> Verdict | None:
    floor = evidence.pair.facts.best_loss or 0.0
    fall = median(_recent_fall(curves, floor) for curves in evidence.curves)
    if fall < IMPROVING:
        return None
    loss = "validation loss above the best possible" if floor else "validation loss"
    updates = wording.count(max(run.outcome.steps for run in evidence.pair.scored))
    how = f"{loss} fell by {min(fall, 1):.0%} in the last quarter of {updates} updates"
    return Verdict("still improving", f"Still improving: {how}")


def _recent_fall(curves: Curves, floor: float) -> float:
    losses = curves.validation_losses - floor
    if len(losses) < 4 or not np.isfinite(losses).all():
        return 0.0
    # Validations grow sparser as a run goes on, so the quarters are those of its updates.
    quarter = np.ceil(4 * curves.validation_steps / curves.validation_steps[-1])
    before, last = (float(np.median(losses[quarter == number])) for number in (3, 4))
    return 1 - last / before if before > 0 else 0.0


def _gone(evidence: Evidence) -> Verdict | None:
    after = evidence.flow()
    if after is None or (lag := flow.gone_at(after)) is None:
        return None
    where = f"by lag {lag} of the {evidence.pair.facts.horizon} needed"
    return Verdict("gradient gone", f"Gradient gone {where}: below {flow.GONE:.1%} of lag 0")


def _no_cause(evidence: Evidence) -> Verdict:
    facts = evidence.pair.facts
    reached = wording.with_unit(facts, evidence.pair.median)
    baseline = wording.with_unit(facts, facts.baseline)
    return Verdict("no clear cause", f"No clear cause: it ends at {reached} (baseline {baseline})")
