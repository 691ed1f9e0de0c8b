"""Results and claims → what holds, in words. Nothing here expects a claim to be true."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from runner.studies.definition import Claim, Statistic, Study
from runner.studies.measures import Results
from runner.words import listed

Status = Literal["fails", "not tested", "unclear", "holds"]
_GRAVEST_FIRST: tuple[Status, ...] = ("fails", "not tested", "unclear", "holds")


@dataclass(frozen=True)
class Finding:
    claim: Claim
    status: Status
    verdict: str
    """The status, with the rows or the reason behind it."""
    measured: str
    needed: str


def findings(study: Study, results: Results) -> list[Finding]:
    found: list[Finding] = []
    applies = True
    for claim in study.claims:
        finding = judge(claim, results, study.measures[0])
        if not applies or (claim.premise and finding.status != "holds"):
            verdict = "does not apply"
            finding = Finding(claim, "not tested", verdict, finding.measured, finding.needed)
            applies = False
        found.append(finding)
    return found


def judge(claim: Claim, results: Results, usual_measure: str) -> Finding:
    entries, name = results[claim.task or next(iter(results))], claim.measure or usual_measure
    rows = claim.rows or tuple(entries)
    values = {row: entries[row].values(name) for row in (*rows, *claim.above, *claim.below)}
    measure = entries[rows[0]].measure(name)
    by_row = {row: _gravest([*_tests(claim, row, values)]) for row in rows}
    status = _gravest([*by_row.values()])
    verdict: str = status
    if set(by_row.values()) != {status}:
        verdict += f" for {listed([row for row in rows if by_row[row] == status])}"
    verdict += {"unclear": ": the seeds overlap", "not tested": ": no result"}.get(status, "")
    figures = [f"{row}: {measure.words(summary(values[row], claim.over))}" for row in values]

    low, high = (
        None if bound is None else measure.exactly(bound)
        for bound in (claim.at_least, claim.at_most)
    )
    bounds = [f"= {low}"] if low and low == high else [low and f"≥ {low}", high and f"≤ {high}"]
    rivals = [f"> {row}" for row in claim.above] + [f"< {row}" for row in claim.below]
    subject = {"median": "", "min": "lowest ", "max": "highest "}[claim.over] + measure.label
    needed = f"{subject} {', '.join(filter(None, [*bounds, *rivals]))}"
    return Finding(claim, status, verdict, "; ".join(figures), needed)


def summary(values: Sequence[float], over: Statistic = "median") -> float:
    """NaN if any seed lacks the value."""
    return float(getattr(np, over)(values)) if values else math.nan


def conclusion(found: Sequence[Finding]) -> str:
    tested = [finding for finding in found if finding.status != "not tested"]
    holding = sum(finding.status == "holds" for finding in tested)
    sentences = [f"Claims that hold: {holding} of {len(tested)}."]
    if untested := len(found) - len(tested):
        sentences.append(f"Not tested: {untested}.")
    sentences += [f"“{f.claim.says}” – {f.verdict}." for f in tested if f.status != "holds"]
    return " ".join(sentences)


def _tests(claim: Claim, row: str, values: dict[str, list[float]]) -> Iterator[Status]:
    value = summary(values[row], claim.over)
    if any(math.isnan(summary(values[each])) for each in (row, *claim.above, *claim.below)):
        yield "not tested"
        return
    if claim.at_least is not None:
        yield "holds" if value >= claim.at_least else "fails"
    if claim.at_most is not None:
        yield "holds" if value <= claim.at_most else "fails"
    yield from (_exceeds(values[row], values[other], claim.over) for other in claim.above)
    yield from (_exceeds(values[other], values[row], claim.over) for other in claim.below)


def _exceeds(higher: Sequence[float], lower: Sequence[float], over: Statistic) -> Status:
    """A difference of medians counts only if no seed of the one lies among the other's."""
    if over != "median":
        higher, lower = [summary(higher, over)], [summary(lower, over)]
    if min(higher) > max(lower):
        return "holds"
    return "fails" if max(higher) <= min(lower) else "unclear"


def _gravest(statuses: Sequence[Status]) -> Status:
    return min(statuses, key=_GRAVEST_FIRST.index)
