"""The benchmark's peers are also a check from outside on every step and function."""

import pytest

from benchmarks.features import FEATURES


@pytest.mark.parametrize("feature", FEATURES.values(), ids=FEATURES)
def test_the_peers_agree(feature):
    frame = feature.data(2000, 1)
    ours = feature.ours(frame)
    for tool, peer in feature.peers.items():
        feature.agree(ours, peer(frame.to_pandas() if tool == "pandas" else frame))
