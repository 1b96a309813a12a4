"""What starts ECS tasks on an event or at a time."""

from collections.abc import Iterator

import jmespath

from sg_unblocker.aws.reader import Json, in_parallel
from sg_unblocker.holders.calls import paged, unless_gone
from sg_unblocker.holders.latent.source import Reference, Search, Source
from sg_unblocker.model.network import GROUP_ID

TASK_GROUPS = "EcsParameters.NetworkConfiguration.awsvpcConfiguration.SecurityGroups"


def _targets(search: Search) -> Iterator[Reference]:
    reader = search.reader

    def listed(operation: str, path: str, **params: str) -> list[Json]:
        return unless_gone(lambda: reader.every("events", operation, path, **params)) or []

    def targets(bus: str, rule: str) -> list[Reference]:
        return [
            (f"{bus}/{rule}/{target['Id']}", jmespath.search(TASK_GROUPS, target) or ())
            for target in listed("ListTargetsByRule", "Targets", Rule=rule, EventBusName=bus)
        ]

    rules = [
        (bus["Name"], rule["Name"])
        for bus in paged(reader, "events", "ListEventBuses", "EventBuses", "NextToken")
        for rule in listed("ListRules", "Rules", EventBusName=bus["Name"])
    ]
    for references in in_parallel(lambda rule: targets(*rule), rules):
        yield from references


def _schedules(search: Search) -> list[Reference]:
    reader = search.reader

    def reference(summary: Json) -> Reference:
        params = {"Name": summary["Name"], "GroupName": summary["GroupName"]}
        schedule = unless_gone(lambda: reader.get("scheduler", "GetSchedule", **params)) or {}
        target = schedule.get("Target", {})
        # A universal target carries the parameters of its call as JSON text.
        groups = jmespath.search(TASK_GROUPS, target) or GROUP_ID.findall(target.get("Input", ""))
        return f"{summary['GroupName']}/{summary['Name']}", groups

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
