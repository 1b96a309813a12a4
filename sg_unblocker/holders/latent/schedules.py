"""What starts ECS tasks on an event or at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jmespath

from sg_unblocker.aws.batching import in_parallel
from sg_unblocker.aws.reader import Json
from sg_unblocker.holders.calls import paged, unless_gone
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.holders.reads import Naming
from sg_unblocker.model.network import GROUP_ID

DEFAULT_BUS = "default"
TASK_GROUPS = "EcsParameters.NetworkConfiguration.awsvpcConfiguration.SecurityGroups"


def _targets(search: Search) -> Iterator[Naming]:
    reader = search.reader

    def listed(operation: str, path: str, **params: str) -> list[Json]:
        return unless_gone(lambda: reader.every("events", operation, path, **params)) or []

    def targets(bus: str, rule: str) -> list[Naming]:
        return [
            Naming(f"{bus}/{rule}/{target['Id']}", jmespath.search(TASK_GROUPS, target) or ())
            for target in listed("ListTargetsByRule", "Targets", Rule=rule, EventBusName=bus)
        ]

    def rules_on(bus: str) -> list[tuple[str, str]]:
        return [(bus, rule["Name"]) for rule in listed("ListRules", "Rules", EventBusName=bus)]

    with ThreadPoolExecutor(8) as pool:
        # Every account has this bus, so its rules need not wait for the list.
        asked = [pool.submit(rules_on, DEFAULT_BUS)]
        buses = paged(reader, "events", "ListEventBuses", "EventBuses", "NextToken")
        asked += (pool.submit(rules_on, bus["Name"]) for bus in buses if bus["Name"] != DEFAULT_BUS)
    rules = [rule for answer in asked for rule in answer.result()]
    for references in in_parallel(lambda rule: targets(*rule), rules):
        yield from references


def _schedules(search: Search) -> list[Naming]:
    reader = search.reader

    def reference(summary: Json) -> Naming:
        params = {"Name": summary["Name"], "GroupName": summary["GroupName"]}
        schedule = unless_gone(lambda: reader.get("scheduler", "GetSchedule", **params)) or {}
        target = schedule.get("Target", {})
        # A universal target carries the parameters of its call as JSON text.
        groups = jmespath.search(TASK_GROUPS, target) or GROUP_ID.findall(target.get("Input", ""))
        return Naming(f"{summary['GroupName']}/{summary['Name']}", groups)

    summaries = reader.every("scheduler", "ListSchedules", "Schedules")
    return in_parallel(reference, filter(_may_name_groups, summaries))


def _may_name_groups(summary: Json) -> bool:
    """Spares a call for each schedule that only invokes a function or sends a message."""
    arn = summary.get("Target", {}).get("Arn", "")
    return ":ecs:" in arn or ":aws-sdk:" in arn


EVENTBRIDGE_TARGETS = Source(
    name="eventbridge-target",
    covers="ECS targets of the rules on every event bus",
    references=_targets,
    breaks="the rule's task never starts",
    way_out="give the target other groups (aws events put-targets)",
    actions=("events:ListEventBuses", "events:ListRules", "events:ListTargetsByRule"),
)

SCHEDULES = Source(
    name="schedule",
    covers="EventBridge Scheduler schedules that run an ECS task or call an AWS API",
    references=_schedules,
    breaks="the scheduled task never starts",
    way_out="give its target other groups (aws scheduler update-schedule)",
    actions=("scheduler:GetSchedule", "scheduler:ListSchedules"),
)
