"""The policy file's keys. Attributes have the keys' names, and durations are in seconds."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sg_unblocker.config import HOLDER_KINDS, values
from sg_unblocker.config.patterns import matches
from sg_unblocker.config.policy import PROTECT_TAG, Policy
from sg_unblocker.config.section import Section
from sg_unblocker.config.values import Count, Duration, Several, alone, one_of
from sg_unblocker.model.clock import DAY, duration
from sg_unblocker.model.network import Group
from sg_unblocker.model.tags import BATCH, MARK, PLACEHOLDER, PREFIX, consents

CALLERS = ("terraform", "pulumi", "cloudformation")

HolderKind = Annotated[values.Text, AfterValidator(one_of(*HOLDER_KINDS, "all"))]
Caller = Annotated[values.Text, AfterValidator(one_of(*CALLERS))]
Traffic = Annotated[Literal["cut", "keep"], BeforeValidator(one_of("cut", "keep"))]
Live = Annotated[Literal["report", "keep", "cut"], BeforeValidator(one_of("report", "keep", "cut"))]


class Daemon(Section):
    dry_run: bool = Field(
        default=True, description="The daemon acts only once this is `false`, which needs `state`."
    )
    interval: Duration = Field(default=60, gt=0, description="The time between sweeps.")
    listen: values.Address | None = Field(
        default=("127.0.0.1", 8080),
        description="Serves `/healthz`, `/readyz` and `/metrics`. `null` turns it off.",
    )
    holders: Annotated[Several[HolderKind], alone("all")] = Field(
        default=("network-interface", "vpc-endpoint", "lambda"),
        description="The kinds of holder that the daemon may edit, or `all`.",
    )

    @field_validator("holders")
    @classmethod
    def _expand_all(cls, kinds: tuple[str, ...]) -> tuple[str, ...]:
        return HOLDER_KINDS if "all" in kinds else kinds


class Targets(Section):
    accounts: Annotated[Several[values.Swept], alone("organization")] = Field(
        default=(),
        description="Account or OU ids, or `organization`. Empty means the caller's own account.",
    )
    exclude: Several[values.AccountOrOu] = Field(
        default=(), description="Account or OU ids to leave out."
    )
    enforce: Annotated[Several[values.Enforced], alone("all")] = Field(
        default=("all",),
        description="`all`, or the account and OU ids to act in. The rest stay in dry run.",
    )
    role_name: values.RoleName = Field(
        default="sg-unblocker", description="The role to assume in other accounts."
    )
    external_id: values.ExternalId | None = Field(
        default=None, repr=False, description="Sent when assuming that role."
    )
    regions: Annotated[Several[values.Region], alone("all")] = Field(
        default=(), description="Regions, or `all`. Empty means the caller's own region."
    )

    @field_validator("enforce")
    @classmethod
    def _say_where(cls, enforce: tuple[str, ...]) -> tuple[str, ...]:
        if not enforce:
            raise ValueError(
                "is empty, which could mean everywhere or nowhere; "
                "write all, list ids, or remove it and keep daemon.dry_run: true"
            )
        return enforce


class TagTrigger(Section):
    enabled: bool = Field(default=True, description="Whether tagged groups are deleted.")
    key: values.TriggerKey = Field(
        default=f"{PREFIX}delete", description="The tag that asks for it, with the value `true`."
    )
    grace: Duration = Field(
        default=900, description="The time from the announcement to the first write."
    )
    soak: Duration = Field(
        default=600, description="The time from cutting live traffic to the delete."
    )
    traffic: Traffic = Field(
        default="cut", description="`cut` the group's traffic, or `keep` it through a mirror."
    )

    @field_validator("key")
    @classmethod
    def _mean_only_delete(cls, key: str) -> str:
        if key.lower().startswith((PROTECT_TAG, PLACEHOLDER, BATCH, MARK)):
            raise ValueError(f"{key!r} is one of our own tags, and has another meaning")
        return key

    def asks_for(self, group: Group) -> bool:
        return bool(consents(group.tags.get(self.key, "")))


class StallTrigger(Section):
    enabled: bool = Field(default=True, description="Whether stalled deletions are picked up.")
    queue_url: values.QueueUrl | None = Field(
        default=None,
        description="An SQS queue fed by EventBridge. Without it, CloudTrail is polled.",
    )
    callers: Several[Caller] = Field(
        default=CALLERS, description="The tools whose deletes count. OpenTofu is `terraform`."
    )
    principals: Several[values.Principal] = Field(
        default=(), description="Role ARN patterns. If any are set, the caller must match one."
    )
    min_attempts: Count = Field(default=2, description="The failed deletes that make a stall.")
    stalled_for: Duration = Field(default=30, description="The least time since the first attempt.")
    max_age: Duration = Field(
        default=1200, description="The most time since the newest attempt; up to `1d`."
    )
    live: Live = Field(
        default="report",
        description="With a live holder: `report`, or `keep` or `cut` its traffic. "
        "Those two need `principals`.",
    )

    @field_validator("max_age")
    @classmethod
    def _leave_a_window(cls, max_age: float, info: ValidationInfo) -> float:
        if max_age > DAY:
            raise ValueError("must be at most 1d, which is how long attempts are kept")
        if max_age <= (stalled_for := info.data.get("stalled_for", 0)):
            raise ValueError(f"must be longer than stalled_for ({duration(stalled_for)})")
        return max_age

    @field_validator("live")
    @classmethod
    def _name_who_may(cls, live: str, info: ValidationInfo) -> str:
        if live != "report" and info.data.get("principals") == ():
            raise ValueError(
                f"{live} needs triggers.stalled.principals, "
                "or anyone's failed delete could change live traffic"
            )
        return live

    @property
    def queue(self) -> str | None:
        """The URL of the queue to read, if one is to be read."""
        return self.queue_url if self.enabled else None

    @property
    def polls_trail(self) -> bool:
        return self.enabled and not self.queue_url

    def allows(self, principal: str) -> bool:
        return not self.principals or any(matches(each, principal) for each in self.principals)


class Triggers(Section):
    tag: TagTrigger = Field(default_factory=TagTrigger)
    stalled: StallTrigger = Field(default_factory=StallTrigger)


class State(Section):
    sqlite: values.File | None = Field(
        default=None, description="A SQLite file, relative to the policy file."
    )
    dynamodb_table: values.TableName | None = Field(
        default=None, description="A DynamoDB table in the caller's own account and region."
    )
    keep_jobs: Duration | None = Field(
        default=None,
        description="How long a job that changed something is kept, and so can be restored. "
        "At least `1d`. `null` is for good.",
    )

    @field_validator("keep_jobs")
    @classmethod
    def _leave_time_to_restore(cls, keep_jobs: float | None) -> float | None:
        if keep_jobs is not None and keep_jobs < DAY:
            raise ValueError("must be at least 1d, or a job could expire before anyone restores it")
        return keep_jobs

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if self.sqlite and self.dynamodb_table:
            raise ValueError("names two stores; keep either sqlite or dynamodb_table")
        return self


class Notify(Section):
    sns_topic: values.TopicArn | None = Field(default=None, description="An SNS topic's ARN.")
    webhook_url: values.SecretUrl | None = Field(
        default=None, description="A Slack-compatible webhook. It is never logged."
    )


class Config(Section):
    daemon: Daemon = Field(default_factory=Daemon)
    targets: Targets = Field(default_factory=Targets)
    triggers: Triggers = Field(default_factory=Triggers)
    policy: Policy = Field(default_factory=Policy)
    state: State = Field(default_factory=State)
    notify: Notify = Field(default_factory=Notify)

    @field_validator("state")
    @classmethod
    def _name_the_store(cls, state: State, info: ValidationInfo) -> State:
        acts = "daemon" in info.data and not info.data["daemon"].dry_run
        if acts and not (state.sqlite or state.dynamodb_table):
            raise ValueError(
                "must name sqlite or dynamodb_table when daemon.dry_run is false, "
                "so that the journal outlives the process"
            )
        return state

    @property
    def hash(self) -> str:
        """Equal for two files that allow the same. Secrets and wiring do not count."""
        rules = self.model_dump(
            mode="json",
            exclude={
                "daemon": {"listen"},
                "targets": {"external_id"},
                "state": True,
                "notify": True,
            },
        )
        return hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()[:12]
