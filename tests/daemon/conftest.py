import pytest
from structlog.testing import capture_logs

from tests.daemon.simulation import Simulation


@pytest.fixture
def simulation(tool):
    with Simulation(tool) as simulation, capture_logs() as simulation.log:
        yield simulation
