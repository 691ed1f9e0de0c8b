"""The `run` command."""

from pathlib import Path

from runner.cli.options import AllFlags, given


def run(file: Path | None = None, /, *, flags: AllFlags | None = None) -> int:
    """Train what is not yet stored, print the summary, and write the charts and the report.

    Parameters
    ----------
    file
        A sweep file (TOML) with any of these options. Flags override it.
    """
    from runner.cli.progress import Terminal, conclude, say
    from runner.scheduling import Sweep
    from runner.scheduling.execution import execute, preview

    sweep = Sweep.from_file(file, **given(flags)) if file else Sweep(**given(flags))
    if sweep.dry_run:
        runs = preview(sweep, Terminal())
        for each, stored in runs:
            state = "not applicable" if each.group.refusal else "stored" if stored else "to train"
            print(f"{each}: {state}")
        missing = sum(not stored and not each.group.refusal for each, stored in runs)
        say(f"{len(runs):,} runs, of which {missing:,} to train.")
        return 0
    records = execute(sweep, Terminal())

    from runner.report import write_report
    from runner.report.terminal import print_summary

    print_summary(records)
    if sweep.report:
        say(f"Report: {write_report(sweep.out)}")
    return conclude(records)
