import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.strategies import kernels_wanted

settings.register_profile(
    "fastclean",
    max_examples=int(os.environ.get("FASTCLEAN_EXAMPLES", 60)),
    derandomize="CI" in os.environ,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fastclean")


@pytest.fixture(autouse=True)
def _with_kernels():
    """Otherwise the code that a test runs would depend on the tests before it."""
    with kernels_wanted(True):
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's files, which are not part of the project."""
    if "FASTCLEAN_REFERENCE_DATA" not in os.environ:
        pytest.skip("FASTCLEAN_REFERENCE_DATA is not set")
    return Path(os.environ["FASTCLEAN_REFERENCE_DATA"])
