"""The cards as a chart: a panel for each capability, and a bar for each architecture."""

from textwrap import fill

import numpy as np

from runner.experiments.cards.table import TITLE, CardTable, limit_cell
from runner.report import style
from runner.words import printable

SHIPPED_COLOUR = "#b4bcc7"


@style.styled
def draw(table: CardTable) -> style.Chart:
    cards = table.cards
    labels = [fill(printable(table.label(card)), 36) for card in cards]
    row_height = 0.08 + 0.15 * max(label.count("\n") + 1 for label in labels)
    width = max(6.5, 2 + 1.6 * len(table.capabilities))
    caption = "\n".join(fill(line, int(16 * width)) for line in [table.question, *table.key])
    size = (width, 1.3 + row_height * len(cards) + 0.14 * caption.count("\n"))
    chart, panels = style.panels(TITLE, len(table.capabilities), size=size, sharey=True)
    styles = style.line_styles(card.architecture for card in table.trained)
    colours = [each.colour for each in styles.values()] + [SHIPPED_COLOUR] * len(table.shipped)
    for axes, capability in zip(panels, table.capabilities, strict=True):
        limits = [card.limit(capability.name) for card in cards]
        ladder = np.array(capability.ladder)
        floor = ladder[0] / (ladder[-1] / ladder[0]) ** 0.15  # so that the first rung has a bar
        levels = np.array([(limit and limit.level) or floor for limit in limits])
        bars = axes.barh(range(len(cards)), levels - floor, 0.66, left=floor, color=colours)
        axes.bar_label(bars, [limit_cell(limit).text for limit in limits], padding=3, fontsize=8)
        axes.set(xscale="log", xlim=(floor, ladder[-1] * (ladder[-1] / floor) ** 0.36))
        middle = ladder[np.abs(np.log(ladder**2 / (ladder[0] * ladder[-1]))).argmin()]
        ticks = [ladder[0], middle, ladder[-1]]
        axes.set_xticks(ticks, map(str, ticks))
        axes.set(title=capability.name, xlabel=capability.unit)
        axes.minorticks_off()
        axes.grid(False, axis="y")
        axes.tick_params("y", length=0)
    panels[0].set_yticks(range(len(cards)), labels)
    panels[0].set_ylim(len(cards) - 0.4, -0.6)
    for label in panels[0].get_yticklabels()[: len(table.trained)]:
        label.set_fontweight("bold")
    chart.supxlabel(caption, x=0.008, ha="left", size=8, c=style.MUTED)
    return chart
