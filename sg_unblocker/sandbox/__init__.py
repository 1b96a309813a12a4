"""A strict stand-in for AWS: the refusals, delays and faults that plain moto lacks.

    with Sandbox(ManualClock()) as aws:
        net = aws.network()
        web = net.group("web")
        net.allow(web, "0.0.0.0/0", port=443)
        server = net.instance([web])
        before = aws.flows()
        ...  # any botocore client made here talks to the sandbox
        assert aws.flows() == before and not aws.writes

It answers EC2, Lambda, STS, LookupEvents and `services` itself and hands the rest to moto. It
shares no code with the product, or it could not catch the product's mistakes.

Clients    `aws.serve()` gives the variables for another process. `aws.client(...)`,
           `aws.serve(role=...)` and the builders are outsiders: no log, hooks, faults or limits.
Building   `aws.network()` returns a `Network`: `group`, `allow`, `instance`, `eni`, `endpoint`,
           `function` and more; `groups_of`, `exists`, `enis_of`, `rules_of`, `tags_of` read back.
Time       `aws.clock` and `aws.delays`. Delayed changes happen when the state is next looked at.
           `aws.latency` is slept on the clock. moto, long polls and credentials keep real time.
Calls      `aws.calls`, `aws.writes`, `aws.clear_calls()`; `aws.trail` has CloudTrail's records,
           and `aws.forward_events(queue_url)` sends the failures to SQS.
Hooks      `aws.before_call(fn)` and `aws.after_call(fn)`. In process, what a hook raises reaches
           the caller. A failed assertion is raised again when the sandbox closes.
Faults     `aws.fail`, `throttle`, `server_error`, `deny`, `time_out`, `stale_read`, `clear_faults`.
           `times=None` is for ever. Also `aws.throttling`, `aws.page_size` and `aws.quotas`.
Accounts   Any account or region exists, and any role can be assumed, but for `aws.deny_role`,
           `aws.deny_region` and `aws.identities`.
Judging    `aws.state()` for "exactly as before". `aws.flows()`, `aws.allows(...)` and `aws.hosts()`
           for traffic. A host goes by the id of its instance, endpoint or other resource, the name
           of its function, or else its ENI's id (an instance's secondary ENIs too).

To add a service, write a module and import it below:

- Subclass `store.Member` for its resource. `state`, `groups_of` and `exists` then know it.
- Answer its calls with `@world.handles(service, action)`, and page with `listing.Paging`.
- Make its ENIs with `ec2.interfaces.create(..., shape, resource=id)`, which also makes it a host.
- Delay a change with `ec2.interfaces.follow` or `region.world.later`.
- Give tests a function that takes the `Network` first, decorated with `@network.builder`.
"""

from sg_unblocker.sandbox import ec2 as ec2
from sg_unblocker.sandbox import services as services
from sg_unblocker.sandbox.calls import ACCOUNT, REGION, AwsError, Call
from sg_unblocker.sandbox.clock import ManualClock
from sg_unblocker.sandbox.flows import INTERNET, INTERNET_V6, Flow, Host
from sg_unblocker.sandbox.functions import api as api
from sg_unblocker.sandbox.network import Network
from sg_unblocker.sandbox.sandbox import Sandbox

__all__ = [
    "ACCOUNT",
    "INTERNET",
    "INTERNET_V6",
    "REGION",
    "AwsError",
    "Call",
    "Flow",
    "Host",
    "ManualClock",
    "Network",
    "Sandbox",
]
