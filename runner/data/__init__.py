"""Users' files, as people really save them: text, and tables of numbers over time.

A table is read in stages: `files` (text) → `sheet` (cells) → `survey` (header, rows, footer) →
`columns` (times and values) → `timeline` (order, step, gaps). `table` runs them.
"""
