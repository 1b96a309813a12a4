"""CloudTrail's records of some EC2 calls, by LookupEvents and through EventBridge."""

import json
from dataclasses import dataclass, field

from sg_unblocker.sandbox import fallback
from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.identity import role_id, user_id
from sg_unblocker.sandbox.listing import Paging
from sg_unblocker.sandbox.store import Record
from sg_unblocker.sandbox.wire.responses import iso_time
from sg_unblocker.sandbox.world import Region, handles

RECORDED = ("CreateTags", "DeleteSecurityGroup", "DeleteSubnet", "DeleteVpc")

_PAGING = Paging(least=1, most=50, default=50, invalid="InvalidMaxResultsException")
_RETENTION = 90 * 24 * 3600
_SOURCE = "ec2.amazonaws.com"


@dataclass
class Trail:
    records: list[Json] = field(default_factory=list)
    queues: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Event(Record):
    """Ids count down, so that the order of ids is newest first."""

    time: int
    visible_at: float
    username: str
    detail: Json

    def dump(self) -> None:
        return None


def record(region: Region, call: Call, error: AwsError | None) -> None:
    world = region.world
    trail = world.part(Trail)
    detail = _detail(region, call, error)
    trail.records.append(detail)
    region.put(
        Event(
            id=str(10**12 - len(trail.records)),
            time=int(call.time),
            visible_at=call.time + world.delays.cloudtrail,
            username=call.caller.session,
            detail=detail,
        )
    )
    if error and call.action.startswith("Delete"):
        for queue_url in trail.queues:
            fallback.send_message(queue_url, json.dumps(envelope(detail)))
        world.lock.notify_all()


def envelope(detail: Json) -> Json:
    """A record as EventBridge delivers it."""
    return {
        "version": "0",
        "id": detail["requestID"],
        "detail-type": "AWS API Call via CloudTrail",
        "source": "aws.ec2",
        "account": detail["recipientAccountId"],
        "time": detail["eventTime"],
        "region": detail["awsRegion"],
        "resources": [],
        "detail": detail,
    }


def _detail(region: Region, call: Call, error: AwsError | None) -> Json:
    caller = call.caller
    identity: Json = {
        "type": "AssumedRole",
        "principalId": user_id(caller),
        "arn": caller.arn,
        "accountId": caller.account,
        "sessionContext": {
            "sessionIssuer": {
                "type": "Role",
                "principalId": role_id(caller),
                "arn": caller.role_arn,
                "accountId": caller.account,
                "userName": caller.role.rpartition("/")[2],
            }
        },
    }
    if call.user_agent.endswith(".amazonaws.com"):
        identity["invokedBy"] = call.user_agent
    parameters = {name[0].lower() + name[1:]: value for name, value in call.params.items()}
    if call.action == "CreateTags":
        tags = [{"key": it["Key"], "value": it.get("Value", "")} for it in call.get("Tags", ())]
        resources = [{"resourceId": it} for it in call.get("Resources", ())]
        parameters = {"resourcesSet": {"items": resources}, "tagSet": {"items": tags}}
    detail = {
        "eventVersion": "1.10",
        "userIdentity": identity,
        "eventTime": iso_time(call.time),
        "eventSource": _SOURCE,
        "eventName": call.action,
        "awsRegion": call.region,
        "sourceIPAddress": identity.get("invokedBy", "192.0.2.1"),
        "userAgent": call.user_agent,
        "requestParameters": None if error and error.status == 403 else parameters,
        "responseElements": None if error else {"_return": True, **parameters},
        "requestID": region.world.new_uuid(),
        "eventID": region.world.new_uuid(),
        "readOnly": False,
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": call.account,
        "eventCategory": "Management",
    }
    if error:
        side = "Server" if error.status == 500 else "Client"
        detail |= {"errorCode": f"{side}.{error.code}", "errorMessage": error.message}
    return detail


def _attributes(event: Event) -> Json:
    return {
        "EventId": event.detail["eventID"],
        "EventName": event.detail["eventName"],
        "EventSource": _SOURCE,
        "ReadOnly": "false",
        "Username": event.username,
    }


def _resources(event: Event) -> list[str]:
    items = (event.detail["requestParameters"] or {}).get("resourcesSet", {}).get("items", ())
    return [item["resourceId"] for item in items]


def _render(event: Event) -> Json:
    detail = json.dumps(event.detail)
    return _attributes(event) | {
        "EventTime": event.time,
        "Resources": [{"ResourceName": name} for name in _resources(event)],
        "CloudTrailEvent": detail,
    }


@handles("cloudtrail", "LookupEvents")
def lookup_events(region: Region, call: Call) -> Json:
    now = region.world.now()
    attributes = call.get("LookupAttributes", [])
    if len(attributes) > 1:
        raise AwsError("InvalidLookupAttributesException", "Only one attribute is allowed")
    start = call["StartTime"].timestamp() if call.get("StartTime") else now - _RETENTION
    end = call["EndTime"].timestamp() if call.get("EndTime") else float("inf")
    if start > end:
        raise AwsError("InvalidTimeRangeException", "The start time is after the end time")

    def wanted(event: Event) -> bool:
        return (
            event.visible_at <= now
            and start <= event.time <= end
            and all(
                each["AttributeValue"] in _resources(event)
                if each["AttributeKey"] == "ResourceName"
                else _attributes(event).get(each["AttributeKey"]) == each["AttributeValue"]
                for each in attributes
            )
        )

    return _PAGING.page(region, call, "Events", region[Event], _render, wanted)
