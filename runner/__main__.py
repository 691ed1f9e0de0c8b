"""`python -m runner`: the same program as `recurbench`."""

from runner.cli import main

main()
