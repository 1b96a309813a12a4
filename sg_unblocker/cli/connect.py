"""From the shared options to a policy, credentials and a store."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sg_unblocker.aws.session import Aws
from sg_unblocker.cli.options import Where
from sg_unblocker.config.duration import parse_duration
from sg_unblocker.config.load import load_config
from sg_unblocker.config.schema import Config, Targets
from sg_unblocker.engine.context import Engine
from sg_unblocker.engine.inspect import SERVICES
from sg_unblocker.model.errors import UsageError
from sg_unblocker.model.network import ACCOUNT, REGION, Target
from sg_unblocker.state.opening import open_store


def configured(where: Where) -> tuple[Config, Aws]:
    """Calls nothing yet."""
    if where.account is not None and not re.fullmatch(ACCOUNT, where.account):
        raise UsageError(f"--account {where.account!r} is not an account id of 12 digits")
    if where.region is not None and not re.fullmatch(REGION, where.region):
        raise UsageError(f"--region {where.region!r} is not a region, such as us-east-1")
    config = load_config(where.config)
    aws = Aws(
        profile=where.profile,
        region=where.region,
        role_name=config.targets.role_name,
        external_id=config.targets.external_id,
    )
    return config, aws


@contextmanager
def connected(where: Where) -> Iterator[Engine]:
    config, aws = configured(where)
    with closing(open_store(config.state, aws)) as store:
        yield Engine(aws, store, config)


def target_of(where: Where, aws: Aws) -> Target:
    aws.warm_up(SERVICES)
    return Target(where.account or aws.account, aws.region)


def scope_of(where: Where, config: Config) -> Targets:
    """The policy's targets, with --account and --region in place of its own."""
    given = {"accounts": where.account, "regions": where.region}
    return config.targets.model_copy(update={key: (one,) for key, one in given.items() if one})


def seconds(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None
