"""A run that goes on from a checkpoint, beside the same run unbroken."""

from unittest import mock

import numpy as np

from runner.training import run, train


def assert_resumes_exactly(task, architecture, settings):
    saved = []

    def save(checkpoint):
        saved.append(checkpoint.after(saved[-1] if saved else None))

    with mock.patch.object(run, "CHECKPOINT_SECONDS", 0):
        unbroken = train(task, architecture, settings, None, save)
    resumed = train(task, architecture, settings, saved[4])
    np.testing.assert_array_equal(resumed.curves.losses, unbroken.curves.losses)
