"""`forecast`: a trained network predicts a series' next rows."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from runner.cli import output
from runner.cli.options import ArchitectureFlag, Switch, TaskFlag
from runner.settings import DEFAULT_FOLDER


def forecast(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    rows: Annotated[int | None, Parameter(validator=Number(gte=1, lte=10_000))] = None,
    task: TaskFlag = None,
    architecture: ArchitectureFlag = None,
    trust_code: Switch = False,
) -> None:
    """Print a series' next rows as CSV, from the run that did best on validation, and draw them.

    Parameters
    ----------
    folder
        Where the sweep was stored; the chart goes there as forecast.png.
    rows
        How many rows; by default the task's horizon, beyond which it reads its own predictions.
    task
        Which task, where the folder has several.
    architecture
        Use this architecture and not the best.
    trust_code
        Run the folder's own copy of a plug-in, although you have not trained with it.
    """
    from runner.prediction import forecasting
    from runner.prediction.best import best_model
    from runner.prediction.choice import Wanted

    model = best_model(folder, "forecast", Wanted(task, architecture), trust_code=trust_code)
    outlook = forecasting.forecast(model.task, model.predictor, rows)
    output.say("\n".join(model.notes))
    output.write(forecasting.as_csv(outlook))
    output.save_chart(folder, forecasting.draw(outlook, model.label), "forecast", ["png"])
