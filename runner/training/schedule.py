"""After which updates a run is validated and probed.

Neither depends on the run's budget. So the first 400 updates of a run of 800 are exactly a run of
400, and raising `--steps` can continue a stored run.
"""

from itertools import count

FIRST_PROBE = 10
PROBE_FACTOR = 4
PROBES_KEPT = 2
"""How many of the probes between the first and the last one a run keeps: the latest."""


def validation_interval(update: int) -> int:
    """10 updates up to update 200, 20 up to 500, 50 up to 1,000, 100 up to 2,000, and so on."""
    steps = ((10, 200), (20, 500), (50, 1000))
    return next(
        int(interval * 10**power)
        for power in count()
        for interval, last in steps
        if update <= last * 10**power
    )


def next_validation(update: int) -> int:
    """The first update after this one that is followed by a validation."""
    interval = validation_interval(update + 1)
    return update + interval - update % interval


def next_probe(update: int) -> int:
    """The first of 10, 40, 160, 640 and so on that comes after this update."""
    probed = (FIRST_PROBE * PROBE_FACTOR**power for power in count())
    return int(next(each for each in probed if each > update))
