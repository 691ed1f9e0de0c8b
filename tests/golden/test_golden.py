import pytest
from golden import golden

from runner.method import METHOD


@pytest.mark.parametrize("name", golden.NAMES)
def test_results_are_those_of_the_method_version(name, tmp_path):
    moved = golden.differences(golden.measure(name, tmp_path), golden.read()["results"][name])
    assert not moved, "If results are meant to move, see the top of tests/golden/golden.py."


def test_the_golden_results_are_those_of_this_method_version():
    assert golden.read()["method"] == METHOD
