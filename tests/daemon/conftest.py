import pytest

from tests.daemon.simulation import Simulation


@pytest.fixture
def simulation(tool):
    with Simulation(tool) as simulation:
        yield simulation


@pytest.fixture
def published(aws, tool):
    tool.policy(notify={"sns_topic": aws.client("sns").create_topic(Name="ops")["TopicArn"]})
    return lambda: [c["Message"] for c in aws.calls if c.action == "Publish" and not c.error]
