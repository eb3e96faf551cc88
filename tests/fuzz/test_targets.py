"""A quick, seeded pass over the fuzzer's targets."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", TARGETS)
def test_a_damaged_file_is_read_or_refused(name):
    target, seeds = TARGETS[name]

    @settings(max_examples=200, derandomize=True, database=None, deadline=None)
    @given(st.sampled_from(list(seeds())), st.integers(0, 999), st.integers(0, 40), st.binary(max_size=8))
    def damage(seed, position, removed, inserted):
        start = position * len(seed) // 1000
        target(seed[:start] + inserted + seed[start + removed :])

    damage()
