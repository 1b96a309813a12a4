"""What three stalls add to a destroy by the real OpenTofu. It needs `make tools`."""

from bench.harness import COMMAND, Timing, bench, check
from tests.e2e.preview import NETWORK, litter, preview

GOAL = 20.0


def stalls() -> None:
    clean = _destroy(littered=False, wrapped=False).show("a clean destroy")
    _destroy(littered=False, wrapped=True).show("the same under wrap")
    stalled = _destroy(littered=True, wrapped=True).show("a stalled group, subnet and VPC")
    print(f"the stalls cost {stalled.seconds - clean.seconds:.1f} s; the goal is {GOAL:.0f} s")


def _destroy(*, littered: bool, wrapped: bool) -> Timing:
    with bench() as b:
        tofu, net = preview(b.aws, b.folder / "stack", NETWORK)
        if littered:
            litter(net)
        destroy = [tofu.program, f"-chdir={tofu.folder}", "destroy", "-auto-approve"]
        timing = b.time([COMMAND, "wrap", "--", *destroy] if wrapped else destroy)
        check(not b.aws.state(), "the VPC is still there")
        return timing
