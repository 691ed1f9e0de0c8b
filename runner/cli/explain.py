"""`explain`: the diagnostics of a trained network."""

from pathlib import Path

from runner.cli import output
from runner.cli.options import ArchitectureFlag, Formats, Switch, TaskFlag
from runner.settings import DEFAULT_FOLDER


def explain(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    task: TaskFlag = None,
    architecture: ArchitectureFlag = None,
    seed: int | None = None,
    charts: Formats = ("png",),
    trust_code: Switch = False,
) -> None:
    """Look inside a trained network: its answers, states, gates and gradients.

    Parameters
    ----------
    folder
        Where the sweep was stored; the charts go there as explain-NAME.png.
    task
        Which task, where the folder has several.
    architecture
        Use this architecture and not the best on validation.
    seed
        Use this seed and not the best on validation.
    charts
        The type of the chart files; repeatable.
    trust_code
        Run the folder's own copy of a plug-in, although you have not trained with it.
    """
    from runner.prediction import explaining
    from runner.prediction.best import best_model
    from runner.prediction.choice import Wanted
    from runner.report.document import Figure

    model = best_model(folder, None, Wanted(task, architecture, seed), trust_code=trust_code)
    document = explaining.explain(model)
    output.say("\n".join(model.notes))
    output.show(document)
    for block in document.blocks:
        if isinstance(block, Figure) and block.chart:
            output.save_chart(folder, block.chart, block.file.removesuffix(".png"), charts)
