"""Whether time, memory and calls grow no faster than the job."""

from bench.estates import estate
from bench.harness import Timing, bench


def tenfold() -> None:
    timings: dict[str, list[Timing]] = {}
    for groups, enis in ((249, 2000), (2499, 20_000)):
        with bench() as b:
            net = b.aws.network()
            ids = estate(net, groups, enis)
            commands = {
                "plan, one group": ("plan", ids[100]),
                "plan --all": ("plan", "--vpc", net.vpc_id, "--all"),
                "audit": ("audit",),
            }
            for name, arguments in commands.items():
                timing = b.ours(*arguments).show(f"{name}: {groups + 1} groups, {enis} ENIs")
                timings.setdefault(name, []).append(timing)
    for name, (small, large) in timings.items():
        print(
            f"{name}: time {large.seconds / small.seconds:.1f}x, cpu {large.cpu / small.cpu:.1f}x, "
            f"memory {large.mebibytes / small.mebibytes:.1f}x"
        )
