from contextlib import contextmanager

import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError


@pytest.fixture
def ec2(aws):
    return aws.client("ec2")


@pytest.fixture
def connect(aws):
    """Makes a client as the program under test would, with one attempt unless told otherwise."""

    def connect(service="ec2", attempts=1, **options):
        config = Config(retries={"mode": "standard", "total_max_attempts": attempts})
        return botocore.session.Session().create_client(service, config=config, **options)

    return connect


@pytest.fixture
def refused():
    @contextmanager
    def refused(code):
        with pytest.raises(ClientError) as caught:
            yield
        assert caught.value.response["Error"]["Code"] == code

    return refused
