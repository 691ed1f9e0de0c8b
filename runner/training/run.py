"""One run, from a new network to its result."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from runner.architecture import Architecture
from runner.compiler.denormals import denormals_flushed
from runner.contracts.errors import InputError
from runner.contracts.task import Task
from runner.network import build, not_applicable
from runner.records import Checkpoint, Outcome, Result, TaskFacts
from runner.rng import seeded
from runner.settings import Settings
from runner.training import schedule
from runner.training.checkpoint import Checkpointer, History
from runner.training.curriculum import Curriculum, Easier
from runner.training.data import UpdateSlice, data_of
from runner.training.engines import Engine, choose
from runner.training.evaluation import Predictor, facts, threshold
from runner.training.precision import use_full_float32
from runner.training.probing import Probing
from runner.training.rates import RateSchedule
from runner.training.result import result_of
from runner.training.updates import Updater
from runner.training.weights import get_weights, own_state, set_weights

SAFE_SLACK = 0.25
"""Training stops early at this share of the error that "solved" allows: at 99.75% accuracy."""
CHECKPOINT_SECONDS = 30.0


def train(
    task: Task,
    architecture: Architecture,
    settings: Settings,
    resume: Checkpoint | None = None,
    save: Callable[[Checkpoint], None] | None = None,
    to_beat: int | None = None,
    easier: Easier | None = None,
) -> Result:
    """Train and test. `save` gets checkpoints, and resuming from one gives the same result.

    A run that has not solved the task by the update `to_beat` is abandoned there. With the task's
    `easier` levels, it follows a curriculum.
    """
    if reason := not_applicable(architecture, task, truncated=settings.truncate is not None):
        return Result(Outcome("not_applicable", reason))
    with _isolated():
        network = build(architecture, task, settings.seed)
        use_full_float32()
        engine = choose(network, settings)
        noise_seed = settings.seed + 2**31
        with seeded(noise_seed):
            torch.manual_seed(noise_seed)  # a GPU's generator too
            run = _Run(task, engine, settings, save, easier or {})
            return run.complete(resume, to_beat or math.inf)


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
        easier: Easier,
    ) -> None:
        self.task, self.engine, self.settings, self.save = task, engine, settings, save
        self.network, self.data = engine.network, data_of(task)
        self.facts = facts(task, settings.mark)
        self.budget = self.data.budget(settings)
        self.updater = Updater(engine, settings)
        self.rates = RateSchedule(self.updater.optimizer, self.budget)
        self.predictor = Predictor(engine, task)
        self.checkpointer = Checkpointer(self.updater, settings.device)
        self.history = History()
        self.curriculum = Curriculum(self.predictor, easier, settings, self.history.levels)
        self.probing = Probing(self.network, self.data)
        self.first_own_state = own_state(self.network)
        self.last_state: bytes | None = None
        """What continues this run under a larger budget."""

    def complete(self, resume: Checkpoint | None, to_beat: float) -> Result:
        self.slices = self._slices()
        if not (resume and self._resume(resume)):
            self.probing.keep(0)
        history = self.history
        history.fault = self._train(to_beat)
        update = len(history.losses)
        if self.curriculum.is_below_goal and not history.fault:
            self.curriculum.give_up(update)
        if history.best and not history.fault:
            set_weights(self.network, history.best)
            update, _, _ = min(history.validations, key=lambda validation: validation[2])
        history.probes = [] if history.abandoned else self.probing.finish(history.probes, update)
        result = result_of(self.predictor, self.settings, self.facts, history)
        return replace(result, state=self.last_state)

    def _slices(self) -> Iterator[UpdateSlice]:
        """The training data of the present level."""
        for block in self.curriculum.predictor.data.blocks(self.settings):
            self.engine.load(block.batch)
            yield from block.slices

    def _resume(self, checkpoint: Checkpoint) -> bool:
        """Make the data again up to the checkpoint, and restore it. False if it is of no use."""
        history = self.checkpointer.read(checkpoint)
        if history is None:
            return False
        self.history = history
        self.curriculum.resume(history.levels)
        missing = len(history.losses) - self.curriculum.start
        while missing:
            update_slice = next(self.slices)
            missing -= update_slice.scored > 0
            if update_slice.keep and self.engine.kept is None:
                self.engine.learn(update_slice._replace(scored=0))
        self.checkpointer.restore(checkpoint)
        return True

    def _train(self, to_beat: float) -> str | None:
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
            if done > self.curriculum.start and done == self._next_validation(done - 1):
                may_stop = self._validate(done) or self._has_plateaued()
                self.history.abandoned = done >= to_beat and not self.history.solved
                if may_stop or self.history.abandoned:
                    return None
            # Probes are of the task itself, and say little about a network on an easier level.
            if done == schedule.next_probe(done - 1) and not self.curriculum.is_below_goal:
                self.probing.keep(done)
            pause = min(self.budget, self._next_validation(done), schedule.next_probe(done))
            if fault := self._update_until(pause):
                return fault

    def _next_validation(self, done: int) -> int:
        """The next validation's update. Each level of a curriculum starts their spacing anew."""
        start = self.curriculum.start
        return start + schedule.next_validation(done - start)

    def _update_until(self, pause: int) -> str | None:
        history, update = self.history, self.updater.update
        losses, norms = history.losses, history.grad_norms
        self._follow_validations()
        since = perf_counter()
        while len(losses) < pause:
            update_slice = next(self.slices)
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
            # A checkpoint at the start of each level also tells how far a curriculum has come.
            is_new_level = bool(history.levels) and len(losses) == self.curriculum.start + 1
            if self.save and (is_new_level or now - self.saved_at > CHECKPOINT_SECONDS):
                self.probing.catch_up(self.history.probes)
                self.save(self.checkpointer.save(history))
                since = self.saved_at = perf_counter()
        return None

    def _keep_last_state(self) -> None:
        # A module that counts its calls, or has a generator of its own, cannot be put back exactly.
        if own_state(self.network) == self.first_own_state:
            self.probing.catch_up(self.history.probes)
            self.last_state = self.checkpointer.state(self.history)

    def _validation(self, most: int | None) -> tuple[float, float]:
        predictor = self.curriculum.predictor
        scores = predictor.score(predictor.data.held_out("validation", most))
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
        if self.curriculum.is_below_goal:
            if self.curriculum.moves_up(step, score):
                self.slices = self._slices()
            return False
        may_stop = self.settings.early_stop
        if not self.facts.is_solved(score) or (history.solved and not may_stop):
            return False
        safe = replace(self.facts, threshold=threshold(task, self.settings.mark, SAFE_SLACK))
        score, _ = self._validation(None)
        if self.facts.is_solved(score) and not history.solved:
            history.solved = (step, history.seconds)
        return may_stop and bool(safe.is_solved(score)) and self._longer_are_solved(safe)

    def _follow_validations(self) -> None:
        curriculum = self.curriculum
        self.rates.follow(self.history.validations, curriculum.start, curriculum.patience)

    def _has_plateaued(self) -> bool:
        self._follow_validations()
        self.history.plateaued = self.settings.early_stop and self.rates.on_plateau
        return self.history.plateaued

    def _longer_are_solved(self, facts: TaskFacts) -> bool:
        """Whether validation meets the threshold at each of the task's test lengths too."""
        lengths = sorted(self.task.test_lengths)
        # The shortest are the cheapest to fail on, and the longest the likeliest.
        for length in [*lengths[:2], *reversed(lengths[2:])]:
            scores = self.predictor.score([self.data.at_length("validation", length)])
            if not facts.is_solved(scores.of(facts.metric) or 0.0):
                return False
        return True
