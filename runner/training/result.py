"""From the end of training to a run's result: its figures, its test scores and its curves."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from runner import archive
from runner.diagnostics import activity, answers, decoding
from runner.network.state_size import state_size
from runner.records import Curves, Outcome, Result, Scores, TaskFacts
from runner.settings import Settings
from runner.training import schedule
from runner.training.assessing import with_assessment
from runner.training.checkpoint import History
from runner.training.evaluation import Predictor
from runner.training.precision import use_full_float32
from runner.training.weights import get_weights

FEWEST_PROBED = 50
"""A run of fewer updates gets no evidence, which would cost as much as its training."""
ABANDONED = "abandoned by the search for a rate, since another rate had solved the task by then"


def result_of(
    predictor: Predictor, settings: Settings, facts: TaskFacts, history: History
) -> Result:
    """Test the network as it is now, unless it has diverged."""
    curves = _curves(history)
    outcome, fault = _of_training(predictor, settings, curves, history), history.fault
    if not fault:
        use_full_float32()  # the state's size was measured on a newly built network
        weights = history.best or get_weights(predictor.network)
        tested = _tested(outcome, predictor, settings, facts, history)
        if all(math.isfinite(each.loss or 0) for each in (tested.validation, tested.test)):
            if not history.abandoned:  # no report looks inside such a run
                curves = _with_diagnostics(curves, predictor, settings.seed)
                tested = _with_evidence(tested, predictor)
            return with_assessment(Result(tested, curves, weights), predictor)
        fault = "the loss on held-out examples was not finite"
    trivial = Scores(**{str(facts.metric): facts.baseline})
    solved = None if facts.threshold is None else False
    outcome = replace(outcome, status="diverged", reason=fault, solved=solved, abandoned=False)
    return Result(replace(outcome, validation=trivial, test=trivial), curves)


def _curves(history: History) -> Curves:
    # Rounded as they are stored, so that a continued run has the same figures as a new one.
    losses = archive.rounded(np.array(history.losses)).astype(float)
    norms = archive.rounded(np.array(history.grad_norms)).astype(float)
    updates, scores, validation_losses = np.array(history.validations).reshape(-1, 3).T
    probes = tuple(history.probes)
    return Curves(losses, norms, updates.astype(int), scores, validation_losses, probes)


def _of_training(
    predictor: Predictor, settings: Settings, curves: Curves, history: History
) -> Outcome:
    network, updates = predictor.network, len(curves.losses)
    per_epoch = predictor.data.epoch_updates(settings)
    state = state_size(network.architecture, predictor.task)
    outcome = Outcome(
        "ok",
        reason=ABANDONED if history.abandoned else None,
        abandoned=history.abandoned,
        levels=tuple(history.levels),
        plateaued=history.plateaued,
        engine=predictor.engine.name,
        engine_reason=predictor.engine.reason,
        initialisation=network.initialisation,
        convention=network.convention,
        parameters=network.size,
        hidden=max(network.options.widths),
        layers=len(network.layers),
        state_size=state.numbers,
        state_grows=state.grows,
        steps=updates,
        train_seconds=history.seconds,
        epoch_steps=per_epoch,
        reads_back=network.mixers[-1].summarise,
    )
    if not updates:
        return outcome
    recent = schedule.validation_interval(updates)
    if per_epoch and per_epoch <= updates:
        recent = per_epoch
    return replace(
        outcome,
        train_loss=float(curves.losses[-recent:].mean()),
        grad_norm_max=float(curves.grad_norms.max()),
        clipped_share=float(np.mean(curves.grad_norms > (settings.clip or np.inf))),
    )


def _tested(
    outcome: Outcome, predictor: Predictor, settings: Settings, facts: TaskFacts, history: History
) -> Outcome:
    test, by_length = predictor.final("test")
    score = test.of(facts.metric)
    solved = None if score is None else facts.is_solved(score)
    solved_at, solved_seconds = None, None
    if solved and facts.is_timed and history.solved:
        solved_at, solved_seconds = history.solved
    return replace(
        outcome,
        train=predictor.score(predictor.data.seen(settings)),
        validation=predictor.final("validation")[0],
        test=test,
        solved=solved,
        solved_at=solved_at,
        solved_seconds=solved_seconds,
        accuracy_by_length=by_length,
        accuracy_by_position=predictor.accuracy_by_position() if facts.trained_positions else {},
    )


def _with_evidence(outcome: Outcome, predictor: Predictor) -> Outcome:
    """Add the evidence for a verdict, if the run trained on its task and did not solve it."""
    if outcome.solved is False and outcome.reached_task and outcome.steps >= FEWEST_PROBED:
        with suppress(Exception):
            return replace(outcome, evidence=decoding.quick(predictor))
    return outcome


def _with_diagnostics(curves: Curves, predictor: Predictor, seed: int) -> Curves:
    with suppress(Exception):  # a diagnostic never costs a run
        curves = replace(curves, examples=answers.measure(predictor))
        if seed == 0:
            curves = replace(curves, activity=activity.measure(predictor).maps)
    return curves
