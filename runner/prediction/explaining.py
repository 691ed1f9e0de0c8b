"""Every diagnostic, computed from a stored network's weights."""

from runner.diagnostics import diagnostics
from runner.prediction.best import ChosenRun
from runner.report.charts.chart_set import diagnosis
from runner.report.document import Block, Document, Heading, Note
from runner.rng import seeded


def explain(model: ChosenRun) -> Document:
    run = model.run
    subject = f"{model.label} on {run.task}, seed {run.seed}"
    blocks: list[Block] = []
    for diagnostic in diagnostics():
        blocks.append(Heading(diagnostic.title))
        try:
            with seeded(0):
                measured = diagnostic.measure(model.predictor)
            figure = diagnosis(diagnostic, measured, run, subject, f"explain-{diagnostic.name}")
        except Exception as error:  # one that fails on this network does not cost the others
            cause = f"{type(error).__name__}: {error}"
            blocks.append(Note(f"It cannot be computed: {cause}", "warning"))
        else:
            blocks += [Note(figure.description), figure]
    return Document(subject, blocks)
