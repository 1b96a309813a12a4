import os
import platform
import sys
import time

from bench import commands, custodian, daemon, long_runs, on_call, scale, stores, wrap
from bench.harness import warm_up

BENCHMARKS = {
    "teardown": custodian.teardown,
    "audit": custodian.audit,
    "organisation": custodian.organisation,
    "rules": scale.many_rules,
    "scale": scale.tenfold,
    "idle": daemon.idle_sweep,
    "drains": daemon.drains,
    "event": daemon.event,
    "stop": on_call.stop,
    "undo": on_call.undo_during_a_delete,
    "hang": on_call.hanging_region,
    "refused": long_runs.refused_for_an_hour,
    "week": long_runs.week,
    "minutes": long_runs.minutes,
    "wrap": wrap.stalls,
    "modes": commands.modes,
    "move": commands.move,
    "clean-up": commands.clean_up,
    "large-group": commands.large_group,
    "status": stores.status,
    "expiry": stores.many_jobs,
    "formats": commands.formats,
    "check-plan": commands.check_plan,
    "help": commands.start_up,
}

names = sys.argv[1:] or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    sys.exit(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}")
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
warm_up()
for name in names:
    print(f"\n## {name}", flush=True)
    start = time.monotonic()
    BENCHMARKS[name]()
    print(f"({name} took {time.monotonic() - start:.0f} s)", flush=True)
