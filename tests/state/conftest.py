import pytest
from botocore.session import Session

from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.sqlite import SqliteStore
from tests.state.helpers import TABLE, create_table


@pytest.fixture
def dynamodb(aws):
    """A client of its own, since tests hook into it."""
    client = Session().create_client("dynamodb", "eu-west-1")
    create_table(client, TABLE)
    return client


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture(params=["sqlite", "dynamodb"])
def reopen(request, path):
    """Opens the same store once more, as another process would."""
    opened = []

    def open_it():
        if request.param == "sqlite":
            opened.append(SqliteStore(path))
        else:
            opened.append(DynamoStore(request.getfixturevalue("dynamodb"), TABLE))
        return opened[-1]

    yield open_it
    for each in opened:
        each.close()


@pytest.fixture
def store(reopen):
    return reopen()
