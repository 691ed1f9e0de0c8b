"""Users' files, as people really save them: text, and tables of numbers over time."""

from runner.data.files import read_text as read_text
