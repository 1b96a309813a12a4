from contextlib import closing
from pathlib import Path

from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import State
from sg_unblocker.state.dynamodb import DynamoStore
from sg_unblocker.state.opening import open_store
from tests.state.helpers import TABLE


def test_a_named_file_is_opened_without_aws(path):
    with closing(open_store(State(sqlite=path), aws=None)):
        assert path.exists()


def test_the_default_is_in_the_users_state_folder():
    with closing(open_store(State(), aws=None)):
        assert len(list(Path.home().glob("**/sg-unblocker/state.db"))) == 1


def test_a_named_table_is_opened_in_the_callers_region_wherever_the_command_points(
    dynamodb, monkeypatch
):
    monkeypatch.setenv("AWS_REGION", dynamodb.meta.region_name)

    store = open_store(State(dynamodb_table=TABLE), Aws(region="ap-south-1"))

    assert store.id == DynamoStore(dynamodb, TABLE).id
