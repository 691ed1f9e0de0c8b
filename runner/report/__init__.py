"""Analysed runs → documents, charts, exports and the page. Nothing here reads a plug-in."""

from typing import Literal, TypeAlias

Format: TypeAlias = Literal["png", "svg", "pdf"]
