"""Bedrock AgentCore. Its ENIs name no resource, and outlast the last one by up to eight hours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sg_unblocker.aws.reader import Reader
from sg_unblocker.holders import ownerless
from sg_unblocker.holders.kind import Scan
from sg_unblocker.holders.reads import Path, Read, get
from sg_unblocker.model.clock import HOUR
from sg_unblocker.model.holder import Holder, HolderState
from sg_unblocker.model.network import Eni

SERVICE = "bedrock-agentcore-control"
STAYING = "[?status != 'DELETING' && status != 'DELETED']"
PATHS = (
    Path(
        SERVICE,
        Read("ListAgentRuntimes", "agentRuntimes[?status != 'DELETING']"),
        get("GetAgentRuntime", agentRuntimeId="agentRuntimeId"),
        id="agentRuntimeId",
        groups="networkConfiguration.networkModeConfig.securityGroups",
    ),
    Path(
        SERVICE,
        Read("ListBrowsers", f"browserSummaries{STAYING}"),
        get("GetBrowser", browserId="browserId"),
        id="browserId",
        groups="networkConfiguration.vpcConfig.securityGroups",
    ),
    Path(
        SERVICE,
        Read("ListCodeInterpreters", f"codeInterpreterSummaries{STAYING}"),
        get("GetCodeInterpreter", codeInterpreterId="codeInterpreterId"),
        id="codeInterpreterId",
        groups="networkConfiguration.vpcConfig.securityGroups",
    ),
)


def _find(reader: Reader, enis: Sequence[Eni], _group_ids: frozenset[str]) -> Iterator[Holder]:
    holders = [
        Holder(
            kind="agentcore",
            id=found.id,
            vpc_id=own[0].vpc_id,
            groups=own[0].groups,
            state=HolderState.FIXED,
            enis=tuple(eni.id for eni in own),
            reason="a change of its groups is a new deployment",
            way_out="give it other groups or delete it; its ENIs go up to eight hours later",
        )
        for path in PATHS
        for found in path.find(reader)
        if found.id and (own := [eni for eni in enis if set(eni.groups) == set(found.groups)])
    ]
    yield from holders
    reason = "AgentCore lists nothing that uses it, and takes up to eight hours to release it"
    for eni in ownerless.unexplained(enis, holders):
        yield replace(
            ownerless.unlisted(eni), kind="agentcore-eni", reason=reason, settles_in=8 * HOUR
        )


AGENTCORE = Scan(
    name="agentcore",
    claims=lambda eni: eni.type == "agentic_ai",
    find=_find,
    read_actions=tuple(action for path in PATHS for action in path.actions),
)
