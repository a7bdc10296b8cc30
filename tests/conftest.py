import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def records():
    directory = os.environ.get("ROBUSTID_RECORDS")
    if not directory:
        pytest.skip("measured records are not distributed: set ROBUSTID_RECORDS to their directory")
    return Path(directory)
