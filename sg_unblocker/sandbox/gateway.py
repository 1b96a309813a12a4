"""The way of every request, whether it came in process or over HTTP."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from sg_unblocker.sandbox import cloudtrail, fallback, services
from sg_unblocker.sandbox.calls import AwsError, Call, Json
from sg_unblocker.sandbox.faults import Fault, Faults
from sg_unblocker.sandbox.identity import Identities
from sg_unblocker.sandbox.wire.requests import Decoded, Request, decode
from sg_unblocker.sandbox.wire.responses import Response, encode, encode_error
from sg_unblocker.sandbox.world import HANDLERS, Region, World

Hook = Callable[[Call], object]

# moto's copy of these would know nothing of the sandbox's VPCs.
_NEVER_MOTO = {"ec2", "lambda", *services.NAMES}
# Messages also appear when a visibility timeout ends, which nothing announces.
_LONG_POLL_RECHECK = 0.25


class Gateway(Faults):
    def __init__(self, world: World) -> None:
        super().__init__()
        self.world = world
        self.latency = 0.0
        self.calls: list[Call] = []
        self.closed = False
        self.surprises: list[Exception] = []
        """Bugs in handlers and failed assertions in hooks, which the caller might swallow."""
        self._before: list[Hook] = []
        self._after: list[Hook] = []

    def before_call(self, hook: Hook) -> Hook:
        """Runs outside the lock, so it may block. Raising AwsError refuses the call."""
        self._before.append(hook)
        return hook

    def after_call(self, hook: Hook) -> Hook:
        """Runs before any other call can change the state."""
        self._after.append(hook)
        return hook

    def handle(self, request: Request) -> Response | None:
        """The response, or None if it is lost on the way back."""
        try:
            decoded = decode(request)
        except AwsError as error:
            return encode_error("json", error)
        call = Call(
            service=decoded.operation.service_model.service_name,
            action=decoded.operation.name,
            params=decoded.params,
            region=decoded.region,
            caller=self.world.part(Identities).caller(decoded.access_key),
            user_agent=request.headers.get("user-agent", ""),
            time=self.world.clock.now(),
        )
        if call.caller.outsider:
            with self.world.locked():
                return self._respond(request, decoded, call, None)
        fault = self._admit(call)
        if self.latency:
            self.world.clock.sleep(self.latency)
        with self.world.locked():
            response = self._respond(request, decoded, call, fault)
            self.calls.append(call)
            self._run(self._after, call)
        return None if fault and fault.lose_reply else response

    def _admit(self, call: Call) -> Fault | None:
        try:
            self._run(self._before, call)
        except AwsError as error:
            refusal = error
            return Fault(call.action, 1, lambda call: refusal)
        with self.world.lock:
            return self.fault_for(call)

    def _run(self, hooks: list[Hook], call: Call) -> None:
        try:
            for hook in list(hooks):
                hook(call)
        except AssertionError as failure:
            self.surprises.append(failure)
            raise

    def _respond(
        self, request: Request, decoded: Decoded, call: Call, fault: Fault | None
    ) -> Response:
        region = self.world.region(call.account, call.region)
        refusal = None
        try:
            self.world.part(Identities).check(decoded.access_key, call.service)
            if fault and fault.error:
                raise fault.error(call)
            if (call.service, call.action) in HANDLERS or call.service in _NEVER_MOTO:
                behind = fault.writes_behind if fault else 0
                response = _answer(region, decoded.operation, call, behind)
            else:
                response = self._ask_moto(request, decoded.operation, call)
        except AwsError as error:
            refusal, call.error = error, error.code
            response = encode_error(decoded.operation.service_model.resolved_protocol, error)
        except Exception as bug:
            self.surprises.append(bug)
            raise
        if call.service == "ec2" and call.action in cloudtrail.RECORDED:
            cloudtrail.record(region, call, refusal)
        return response

    def _ask_moto(self, request: Request, operation: Any, call: Call) -> Response:
        receiving = (call.service, call.action) == ("sqs", "ReceiveMessage")
        if receiving:
            request = fallback.without_waiting(request)
        elif call.service in ("sqs", "sns"):
            self.world.lock.notify_all()
        deadline = time.monotonic() + (call.get("WaitTimeSeconds", 0) if receiving else 0)
        while True:
            response, call.error = fallback.answer(request, operation, call)
            left = deadline - time.monotonic()
            if left <= 0 or call.error or b'"MessageId"' in response.body:
                return response
            self.world.lock.wait(min(left, _LONG_POLL_RECHECK))
            if self.closed:
                return response


def _answer(region: Region, operation: Any, call: Call, writes_behind: int) -> Response:
    if call.service == "ec2" and call.get("DryRun"):
        message = "Request would have succeeded, but DryRun flag is set."
        raise AwsError("DryRunOperation", message, 412)
    handler = HANDLERS.get((call.service, call.action))
    if handler is None:
        return encode(operation, _nothing_to_list(operation, call))
    version = region.version
    missed = region.before_writes[-writes_behind:] if writes_behind else []
    with region.as_of(missed[0]) if missed else nullcontext(), region.transaction():
        reply = handler(region, call)
    if call.write and not call.caller.outsider and region.version > version:
        region.before_writes.append(version)
    return encode(operation, reply)


def _nothing_to_list(operation: Any, call: Call) -> Json:
    """A kind of resource that cannot be created in the sandbox has an empty listing."""
    members = operation.output_shape.members if operation.output_shape else {}
    lists = [name for name, shape in members.items() if shape.type_name == "list"]
    if not lists or not call.action.startswith(("Describe", "List")):
        raise fallback.unsupported(call)
    return {name: [] for name in lists}
