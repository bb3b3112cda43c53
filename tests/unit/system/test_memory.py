"""The stack that commands run on."""

import resource

import pytest

from harvester.system.memory import on_large_stack


def descend(depth):
    """Make many calls at every depth, so that some would cross the end of a chunk."""
    for _ in range(1000):
        (lambda first, second, third: None)(1, 2, 3)
    return depth and descend(depth - 1)


def test_deep_calls_on_a_large_stack_map_no_memory():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert on_large_stack(lambda: descend(600)) == 0
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 500


def test_an_error_passes_through():
    with pytest.raises(ZeroDivisionError):
        on_large_stack(lambda: 1 / 0)
