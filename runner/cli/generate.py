"""`generate`: a trained network continues a text, a story or a menu."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from runner.cli import output
from runner.cli.options import ArchitectureFlag, Switch, TaskFlag
from runner.settings import DEFAULT_FOLDER


def generate(
    folder: Path = DEFAULT_FOLDER,
    /,
    *,
    prompt: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    length: Annotated[int | None, Parameter(validator=Number(gte=1, lte=100_000))] = None,
    temperature: Annotated[float | None, Parameter(validator=Number(gte=0, lte=100))] = None,
    seed: Annotated[int, Parameter(validator=Number(gte=0))] = 0,
    task: TaskFlag = None,
    architecture: ArchitectureFlag = None,
    trust_code: Switch = False,
) -> None:
    """Continue a text, a story or a menu with the run that did best on validation.

    Parameters
    ----------
    folder
        Where the sweep was stored.
    prompt
        How it starts; by default, as one of the task's examples does.
    length
        How many characters, words or days to add; 200 for a text.
    temperature
        0 always takes the likeliest; higher is wilder. 1 for a text, 0 for a menu.
    seed
        The same seed gives the same text.
    task
        Which task, where the folder has several.
    architecture
        Use this architecture and not the best.
    trust_code
        Run the folder's own copy of a plug-in, although you have not trained with it.
    """
    from runner.prediction import generation
    from runner.prediction.best import best_model
    from runner.prediction.choice import Wanted

    model = best_model(folder, "generate", Wanted(task, architecture), trust_code=trust_code)
    result = generation.generate(model.task, model.predictor, prompt, length, temperature, seed)
    output.say("\n".join([*model.notes, *result.notes]))
    output.write(f"{result.text}\n")
