"""What `recurbench run` does with a sweep."""

from runner.scheduling.execution import execute, preview
from runner.scheduling.progress import conclude, say
from runner.scheduling.sweep import Sweep


class Command(Sweep):
    dry_run: bool = False
    report: bool = True

    def carry_out(self) -> int:
        """Returns the exit status."""
        if self.dry_run:
            self._list()
            return 0
        records = execute(self)

        from runner.report import write_report
        from runner.report.terminal import print_summary

        print_summary(records)
        if self.report:
            say(f"Report: {write_report(self.out)}")
        return conclude(records)

    def _list(self) -> None:
        runs = preview(self)
        for run, stored in runs:
            state = "not applicable" if run.group.refusal else "stored" if stored else "to train"
            print(f"{run}: {state}")
        missing = sum(not stored and not run.group.refusal for run, stored in runs)
        say(f"{len(runs):,} runs, of which {missing:,} to train.")
