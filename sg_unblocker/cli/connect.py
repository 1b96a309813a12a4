"""From the shared options to a policy, credentials and a store."""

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
from sg_unblocker.model.network import Target
from sg_unblocker.state.opening import open_store


def configured(where: Where) -> tuple[Config, Aws]:
    """Calls nothing yet."""
    config = load_config(where.config)
    aws = Aws(
        profile=where.profile,
        region=next(iter(where.regions), None),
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
    account, region = where.account, where.region
    aws.warm_up(SERVICES)
    return Target(account or aws.account, region or aws.region)


def scope_of(where: Where, config: Config) -> Targets:
    """The policy's targets, with --account and --region in place of its own."""
    given = {"accounts": where.accounts, "regions": where.regions}
    return config.targets.model_copy(update={key: some for key, some in given.items() if some})


def seconds(option: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}") from None


def optional_seconds(option: str, text: str | None) -> float | None:
    return None if text is None else seconds(option, text)
