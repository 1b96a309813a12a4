"""Opens the store that the policy file names."""

from platformdirs import user_state_path

from sg_unblocker.aws.errors import translated
from sg_unblocker.aws.session import Aws
from sg_unblocker.config.schema import State
from sg_unblocker.state.sqlite import SqliteStore
from sg_unblocker.state.store import Store


def open_store(state: State, aws: Aws) -> Store:
    if state.dynamodb_table:
        from sg_unblocker.state.dynamodb import DynamoStore  # Most runs never need it.

        with translated("dynamodb", "GetItem"):
            client = aws.home_client("dynamodb")
        return DynamoStore(client, state.dynamodb_table)
    return SqliteStore(state.sqlite or user_state_path("sg-unblocker") / "state.db")
