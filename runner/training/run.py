"""One run, from a new network to its result."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter

import numpy as np
import torch

from runner.architecture import Architecture
from runner.compiler.denormals import denormals_flushed
from runner.contracts.errors import InputError
from runner.contracts.task import Array, Stream, Task
from runner.network import build, not_applicable
from runner.network.rng import seeded
from runner.records import Curves, Outcome, Result, Scores
from runner.settings import Settings
from runner.training import diagnostics
from runner.training.batches import UpdateSlice, batch_blocks, budget, epoch_steps, seen_examples
from runner.training.checkpoint import Checkpoint, Progress, get_weights, pack, set_weights
from runner.training.engines import choose
from runner.training.evaluation import Predictor, facts, threshold
from runner.training.holdout import PART, held_out, windows
from runner.training.updates import Updater

VALIDATIONS = 40
"""How often a run that uses its whole budget is validated."""
SAFE_SLACK = 0.25
"""A run stops once validation has only this share of the error that "solved" allows."""
CHECKPOINT_SECONDS = 30.0


def train(
    task: Task,
    architecture: Architecture,
    settings: Settings,
    resume: bytes | None = None,
    save: Callable[[bytes], None] | None = None,
) -> Result:
    """Train and test. `save` gets checkpoints; from one, `resume` gives the unbroken result."""
    if reason := not_applicable(architecture, task, truncated=settings.truncate is not None):
        return Result(Outcome("not_applicable", reason))
    with _isolated():
        run = _Run(task, architecture, settings, save)
        with seeded(seed := settings.seed + 2**31):
            torch.manual_seed(seed)  # a GPU's generator too
            return run.complete(resume)


def restore(architecture: Architecture, task: Task, weights: Mapping[str, Array]) -> Predictor:
    """A trained network, from a run's stored weights."""
    network = build(architecture, task)
    try:
        set_weights(network, weights)
    except RuntimeError as error:
        raise InputError("the stored weights do not fit this task and architecture") from error
    return Predictor(choose(network, Settings(engine="torch")), task)


@contextmanager
def _isolated() -> Iterator[None]:
    """One thread and no denormals; then all as it was."""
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
        architecture: Architecture,
        settings: Settings,
        save: Callable[[bytes], None] | None,
    ) -> None:
        self.task, self.settings, self.save = task, settings, save
        self.facts, self.budget = facts(task), budget(task, settings)
        self.network = build(architecture, task, settings.seed)
        self.engine = choose(self.network, settings)
        self.updater = Updater(self.engine, settings)
        self.predictor = Predictor(self.engine, task)
        self.interval = max(10, self.budget // VALIDATIONS)
        self.progress = Progress()

    def complete(self, resume: bytes | None) -> Result:
        slices = self._slices()
        if resume:
            self._catch_up(Checkpoint(resume), slices)
        else:
            self._probe(0)
        fault = self._learn(slices)
        progress, step = self.progress, len(self.progress.losses)
        if progress.best and not fault:
            set_weights(self.network, progress.best)
            step, _, _ = min(progress.validations, key=lambda validation: validation[2])
            progress.probes = [probe for probe in progress.probes if probe.step < step]
        self._probe(step)
        return self._result(fault)

    def _slices(self) -> Iterator[UpdateSlice]:
        for block in batch_blocks(self.task, self.settings):
            self.engine.load(block.batch)
            yield from block.slices

    def _catch_up(self, checkpoint: Checkpoint, slices: Iterator[UpdateSlice]) -> None:
        """Make the data again up to the checkpoint, learning nothing from it."""
        self.progress, missing = checkpoint.progress, len(checkpoint.progress.losses)
        while missing:
            update_slice = next(slices)
            missing -= update_slice.scored > 0
            if update_slice.keep and self.engine.kept is None:
                self.engine.learn(update_slice._replace(scored=0))
        checkpoint.restore(self.updater)

    def _learn(self, slices: Iterator[UpdateSlice]) -> str | None:
        """Update until the budget is spent or the task is solved. Returns why it diverged."""
        progress, update = self.progress, self.updater.update
        losses, norms = progress.losses, progress.norms
        checks = self.budget / self.interval
        probed = {round(share * checks) * self.interval for share in diagnostics.SHARES}
        since = saved = perf_counter()
        for update_slice in slices:
            if not update_slice.scored:
                self.engine.learn(update_slice)
                continue
            loss, norm = update(update_slice)
            now, step = perf_counter(), len(losses) + 1
            progress.seconds += now - since
            since = now
            if not math.isfinite(loss + norm):
                culprit = "gradient" if math.isfinite(loss) else "loss"
                return f"the {culprit} was not finite at update {step}"
            losses.append(loss)
            norms.append(norm)
            if step % self.interval == 0 or step == self.budget:
                if self._validate(step) or step == self.budget:
                    break
                if step in probed:
                    self._probe(step)
                since = perf_counter()
            if self.save and now - saved > CHECKPOINT_SECONDS:
                self.save(pack(progress, self.updater))
                since = saved = perf_counter()
        return None

    def _probe(self, step: int) -> None:
        with torch.random.fork_rng(devices=[]):
            self.progress.probes.append(diagnostics.probe(self.network, self.task, step))

    def _validation(self, most: int | None) -> tuple[float, float]:
        scores = self.predictor.score(held_out(self.task, "validation", most))
        score = scores.of(self.facts.metric)
        if score is None or scores.loss is None:
            raise InputError(f"{type(self.task).__name__}'s outputs have no {self.facts.metric}")
        return score, scores.loss

    def _validate(self, step: int) -> bool:
        """Record a quick validation. Returns whether the run may stop."""
        task, progress = self.task, self.progress
        score, loss = self._validation(
            4 * PART if task.real_data and not isinstance(task, Stream) else PART
        )
        if task.real_data and all(loss < earlier for _, _, earlier in progress.validations):
            progress.best = get_weights(self.network)
        progress.validations.append((step, score, loss))
        may_stop = self.settings.early_stop and not task.test_lengths
        if not self.facts.is_solved(score) or (progress.solved and not may_stop):
            return False
        score, _ = self._validation(None)
        if self.facts.is_solved(score) and not progress.solved:
            progress.solved = (step, progress.seconds)
        safe = replace(self.facts, threshold=threshold(task, SAFE_SLACK))
        return may_stop and bool(safe.is_solved(score))

    def _result(self, fault: str | None) -> Result:
        task, progress, settings = self.task, self.progress, self.settings
        losses, norms = np.array(progress.losses), np.array(progress.norms)
        per_epoch = epoch_steps(task, settings)
        recent = per_epoch if per_epoch and per_epoch <= len(losses) else self.interval
        outcome = Outcome(
            "ok",
            engine=self.engine.name,
            engine_reason=self.engine.reason,
            initialisation=self.network.initialisation,
            parameters=self.network.size,
            steps=len(losses),
            train_seconds=progress.seconds,
            train_loss=float(losses[-recent:].mean()) if len(losses) else None,
            grad_norm_max=float(norms.max()) if len(norms) else None,
            clipped_share=float(np.mean(norms > (settings.clip or np.inf))) if len(norms) else None,
            epoch_steps=per_epoch,
            reads_back=self.network.mixers[-1].summarise,
        )
        steps, scores, validation_losses = np.array(progress.validations).reshape(-1, 3).T
        curves = Curves(
            losses, norms, steps.astype(int), scores, validation_losses, tuple(progress.probes)
        )
        if not fault:
            tested = self._test(outcome)
            if all(math.isfinite(s.loss or 0) for s in (tested.validation, tested.test)):
                examples, activity = diagnostics.illustrate(self.predictor, settings.seed)
                weights = get_weights(self.network) if task.keeps_weights else {}
                return Result(
                    tested, replace(curves, examples=examples, activity=activity), weights
                )
            fault = "the loss on held-out examples was not finite"
        trivial = Scores(**{str(self.facts.metric): self.facts.baseline})
        solved = None if self.facts.threshold is None else False
        outcome = replace(outcome, status="diverged", reason=fault, solved=solved)
        return Result(replace(outcome, validation=trivial, test=trivial), curves)

    def _test(self, outcome: Outcome) -> Outcome:
        task, predictor = self.task, self.predictor
        test, by_length = predictor.final("test")
        seen = seen_examples(task, self.settings, 4 * PART)
        score = test.of(self.facts.metric)
        solved = None if score is None else self.facts.is_solved(score)
        # Validation during training says nothing of the longer lengths on which a task is scored.
        timed = solved and not task.scored_beyond and self.progress.solved
        solved_at, solved_seconds = timed or (None, None)
        return replace(
            outcome,
            train=predictor.score(
                windows(task, seen, PART) if isinstance(task, Stream) else [seen]
            ),
            validation=predictor.final("validation")[0],
            test=test,
            solved=solved,
            solved_at=solved_at,
            solved_seconds=solved_seconds,
            accuracy_by_length=by_length,
        )
