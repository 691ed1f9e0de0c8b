"""Cards in a terminal. Every name goes through `Text`, so none is read as markup."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from runner.cards.sheet import Sheet
from runner.words import printable


def print_sheet(sheet: Sheet, console: Console) -> None:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="dim")
    table.add_column(overflow="fold")
    for capability in sheet.capabilities:
        heading = "\n".join(capability.name.rsplit(" ", 1)).replace(" ", "\n")
        table.add_column(heading, justify="right", no_wrap=True)
    for place, row in enumerate(sheet.rows):
        cells = (Text(printable(cell)) for cell in row)
        table.add_row(*cells, style="bold" * (place < len(sheet.trained)))
    console.print(Text(sheet.question), table)
    for lines, style in ((sheet.notes, "dim"), (sheet.sentences, "bold")):
        console.print()
        for line in lines:
            console.print(Text(printable(line), style), soft_wrap=True)
