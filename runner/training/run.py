"""One run, from a new network to its result."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import torch

from runner import archive
from runner.architecture import Architecture
from runner.compiler.denormals import denormals_flushed
from runner.contracts.errors import InputError
from runner.contracts.task import Task
from runner.diagnostics import activity, answers, gradients
from runner.network import build, not_applicable
from runner.records import Checkpoint, Curves, Outcome, Probe, Result, Scores, TaskFacts
from runner.rng import seeded
from runner.settings import Settings
from runner.training import schedule
from runner.training.checkpoint import Checkpointer, History
from runner.training.data import UpdateSlice, data_of
from runner.training.engines import Engine, choose
from runner.training.evaluation import Predictor, facts, threshold
from runner.training.rates import RateSchedule
from runner.training.updates import Updater
from runner.training.weights import get_weights, own_state, set_weights

SAFE_SLACK = 0.25
"""Training stops early at this share of the error that "solved" allows: at 99.75% accuracy."""
CHECKPOINT_SECONDS = 30.0
ABANDONED = "abandoned by the search for a rate, since another rate had solved the task by then"


def train(
    task: Task,
    architecture: Architecture,
    settings: Settings,
    resume: Checkpoint | None = None,
    save: Callable[[Checkpoint], None] | None = None,
    to_beat: int | None = None,
) -> Result:
    """Train and test. `save` gets checkpoints; from one, `resume` gives the unbroken result.

    A run that has not solved the task by the update `to_beat` is abandoned there.
    """
    if reason := not_applicable(architecture, task, truncated=settings.truncate is not None):
        return Result(Outcome("not_applicable", reason))
    with _isolated():
        engine = choose(build(architecture, task, settings.seed), settings)
        noise_seed = settings.seed + 2**31
        with seeded(noise_seed):
            torch.manual_seed(noise_seed)  # a GPU's generator too
            return _Run(task, engine, settings, save).complete(resume, to_beat or math.inf)


@contextmanager
def _isolated() -> Iterator[None]:
    """Train on one thread with denormals flushed to zero, and then restore both settings."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad(), denormals_flushed(), np.errstate(all="ignore"):
            yield
    finally:
        torch.set_num_threads(threads)


class _Run:
    def __init__(
        self,
        task: Task,
        engine: Engine,
        settings: Settings,
        save: Callable[[Checkpoint], None] | None,
    ) -> None:
        self.task, self.engine, self.settings, self.save = task, engine, settings, save
        self.network, self.facts, self.data = engine.network, facts(task), data_of(task)
        self.budget = self.data.budget(settings)
        self.updater = Updater(engine, settings)
        self.rates = RateSchedule(self.updater.optimizer, self.budget)
        self.predictor = Predictor(engine, task)
        self.checkpointer = Checkpointer(self.updater)
        self.history = History()
        self.unprobed: deque[tuple[int, dict[str, Any]]] = deque(maxlen=schedule.PROBES_KEPT)
        """Weights to probe, by update. Most give way to later ones before that costs anything."""
        self.first_weights: dict[str, Any] | None = None
        self.prober: gradients.Prober | None = None
        self.abandoned = False
        self.first_own_state = own_state(self.network)
        self.last_state: bytes | None = None
        """What continues this run under a larger budget."""

    def complete(self, resume: Checkpoint | None, to_beat: float) -> Result:
        slices = self._slices()
        if not (resume and self._resume(resume, slices)):
            self.first_weights = get_weights(self.network)
        fault = self._train(slices, to_beat)
        if self.abandoned:
            return self._result(None)
        self._probe_kept_weights()
        history, update = self.history, len(self.history.losses)
        if history.best and not fault:
            set_weights(self.network, history.best)
            update, _, _ = min(history.validations, key=lambda validation: validation[2])
            history.probes = [probe for probe in history.probes if probe.step < update]
        history.probes += self._probe(update, get_weights(self.network))
        return self._result(fault)

    def _slices(self) -> Iterator[UpdateSlice]:
        for block in self.data.blocks(self.settings):
            self.engine.load(block.batch)
            yield from block.slices

    def _resume(self, checkpoint: Checkpoint, slices: Iterator[UpdateSlice]) -> bool:
        """Make the data again up to the checkpoint, and restore it. False if it is of no use."""
        history = self.checkpointer.read(checkpoint)
        if history is None:
            return False
        self.history, missing = history, len(history.losses)
        while missing:
            update_slice = next(slices)
            missing -= update_slice.scored > 0
            if update_slice.keep and self.engine.kept is None:
                self.engine.learn(update_slice._replace(scored=0))
        self.checkpointer.restore(checkpoint)
        return True

    def _train(self, slices: Iterator[UpdateSlice], to_beat: float) -> str | None:
        """Update until the budget is spent or the task is solved. Returns why it diverged.

        A checkpoint is made after an update and before its validation, so a resumed run begins
        with that validation. The extra one at the end of a budget is then no part of a checkpoint.
        """
        self.saved_at = perf_counter()
        while True:
            done = len(self.history.losses)
            if done == self.budget:
                self._keep_last_state()
                self._validate(done)
                return None
            if done and done == schedule.next_validation(done - 1):
                may_stop = self._validate(done)
                self.abandoned = done >= to_beat and not self.history.solved
                if may_stop or self.abandoned:
                    return None
            if done == schedule.next_probe(done - 1):
                self.unprobed.append((done, get_weights(self.network)))
            pause = min(self.budget, schedule.next_validation(done), schedule.next_probe(done))
            if fault := self._update_until(pause, slices):
                return fault

    def _update_until(self, pause: int, slices: Iterator[UpdateSlice]) -> str | None:
        history, update = self.history, self.updater.update
        losses, norms = history.losses, history.grad_norms
        self.rates.follow(history.validations)
        since = perf_counter()
        while len(losses) < pause:
            update_slice = next(slices)
            if not update_slice.scored:
                self.engine.learn(update_slice)
                continue
            loss, norm = update(update_slice, self.rates.share(len(losses)))
            now = perf_counter()
            history.seconds += now - since
            since = now
            if not math.isfinite(loss + norm):
                culprit = "gradient" if math.isfinite(loss) else "loss"
                return f"the {culprit} was not finite at update {len(losses) + 1}"
            losses.append(loss)
            norms.append(norm)
            if self.save and now - self.saved_at > CHECKPOINT_SECONDS:
                self._probe_kept_weights()
                self.save(self.checkpointer.save(history))
                since = self.saved_at = perf_counter()
        return None

    def _keep_last_state(self) -> None:
        # A module that counts its calls, or has a generator of its own, cannot be put back exactly.
        if own_state(self.network) == self.first_own_state:
            self._probe_kept_weights()
            self.last_state = self.checkpointer.state(self.history)

    def _probe(self, update: int, weights: dict[str, Any]) -> list[Probe]:
        """A probe of the network with these weights; none if the network allows none."""
        with seeded(0), suppress(Exception):  # a diagnostic never costs a run
            if not self.prober:
                self.prober = gradients.Prober(self.network, self.data.held_out("validation"))
            set_weights(self.prober.network, weights)
            return [self.prober.probe(update)]
        return []

    def _probe_kept_weights(self) -> None:
        probes = self.history.probes
        if self.first_weights:
            probes += self._probe(0, self.first_weights)
            self.first_weights = None
        while self.unprobed:
            probes += self._probe(*self.unprobed.popleft())
        del probes[1 : -schedule.PROBES_KEPT]

    def _validation(self, most: int | None) -> tuple[float, float]:
        scores = self.predictor.score(self.data.held_out("validation", most))
        score = scores.of(self.facts.metric)
        if score is None or scores.loss is None:
            raise InputError(f"{type(self.task).__name__}'s outputs have no {self.facts.metric}")
        return score, scores.loss

    def _validate(self, step: int) -> bool:
        """Record a quick validation. Returns whether the run may stop."""
        task, history = self.task, self.history
        score, loss = self._validation(self.data.quick_examples)
        if task.real_data and all(loss < earlier for _, _, earlier in history.validations):
            history.best = get_weights(self.network)
        history.validations.append((step, score, loss))
        may_stop = self.settings.early_stop
        if not self.facts.is_solved(score) or (history.solved and not may_stop):
            return False
        safe = replace(self.facts, threshold=threshold(task, SAFE_SLACK))
        score, _ = self._validation(None)
        if self.facts.is_solved(score) and not history.solved:
            history.solved = (step, history.seconds)
        return may_stop and bool(safe.is_solved(score)) and self._longer_are_solved(safe)

    def _longer_are_solved(self, facts: TaskFacts) -> bool:
        """Whether validation meets the threshold at each of the task's test lengths too."""
        for length in sorted(self.task.test_lengths, reverse=True):  # the likeliest to fail first
            scores = self.predictor.score([self.data.at_length("validation", length)])
            if not facts.is_solved(scores.of(facts.metric) or 0.0):
                return False
        return True

    def _result(self, fault: str | None) -> Result:
        history, settings = self.history, self.settings
        losses, norms = (
            archive.rounded(np.array(series)).astype(float)  # as stored, and so as continued
            for series in (history.losses, history.grad_norms)
        )
        per_epoch = self.data.epoch_updates(settings)
        has_epoch = per_epoch and per_epoch <= len(losses)
        recent = per_epoch if per_epoch and has_epoch else schedule.validation_interval(len(losses))
        outcome = Outcome(
            "ok",
            reason=ABANDONED if self.abandoned else None,
            abandoned=self.abandoned,
            engine=self.engine.name,
            engine_reason=self.engine.reason,
            initialisation=self.network.initialisation,
            convention=self.network.convention,
            parameters=self.network.size,
            steps=len(losses),
            train_seconds=history.seconds,
            train_loss=float(losses[-recent:].mean()) if len(losses) else None,
            grad_norm_max=float(norms.max()) if len(norms) else None,
            clipped_share=float(np.mean(norms > (settings.clip or np.inf))) if len(norms) else None,
            epoch_steps=per_epoch,
            reads_back=self.network.mixers[-1].summarise,
        )
        steps, scores, validation_losses = np.array(history.validations).reshape(-1, 3).T
        curves = Curves(
            losses, norms, steps.astype(int), scores, validation_losses, tuple(history.probes)
        )
        if not fault:
            weights = history.best or get_weights(self.network)
            tested = self._test(outcome)
            if all(math.isfinite(s.loss or 0) for s in (tested.validation, tested.test)):
                if self.abandoned:  # no report looks inside it
                    return Result(tested, curves, weights)
                with suppress(Exception):  # a diagnostic never costs a run
                    curves = replace(curves, examples=answers.measure(self.predictor))
                    if settings.seed == 0:
                        curves = replace(curves, activity=activity.measure(self.predictor).maps)
                return Result(tested, curves, weights, self.last_state)
            fault = "the loss on held-out examples was not finite"
        trivial = Scores(**{str(self.facts.metric): self.facts.baseline})
        solved = None if self.facts.threshold is None else False
        outcome = replace(outcome, status="diverged", reason=fault, solved=solved)
        return Result(replace(outcome, validation=trivial, test=trivial), curves)

    def _test(self, outcome: Outcome) -> Outcome:
        task, predictor = self.task, self.predictor
        test, by_length = predictor.final("test")
        score = test.of(self.facts.metric)
        solved = None if score is None else self.facts.is_solved(score)
        # Validation during training says nothing of the longer lengths on which a task is scored.
        timed = solved and not task.scored_beyond and self.history.solved
        solved_at, solved_seconds = timed or (None, None)
        return replace(
            outcome,
            train=predictor.score(self.data.seen(self.settings)),
            validation=predictor.final("validation")[0],
            test=test,
            solved=solved,
            solved_at=solved_at,
            solved_seconds=solved_seconds,
            accuracy_by_length=by_length,
        )
