"""A document as text for a terminal, as Markdown or as LaTeX. Nothing here prints."""
