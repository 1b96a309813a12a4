"""The VPC that the stores in fixtures/ were written for. It must not change."""

from types import SimpleNamespace

# Each group is named after what a release did with it.
GROUPS = (
    *("deleted", "kept", "replaced", "restored", "rolled-back", "refused", "dry-run"),
    *("soaking", "grace", "draining", "half-cut", "half-kept", "half-restored"),
)


def build(net):
    """Each group has live holders that may reach a database, and `deleted` admits `restored`."""
    ids = {name: net.group(name) for name in (*GROUPS, "db", "new", "idle")}
    holders = {}
    for port, name in enumerate(GROUPS, 5000):
        net.allow(ids[name], "10.9.0.0/16", 443)
        net.allow(ids["db"], ids[name], port)
        if name == "draining":
            holders[name] = [net.function("thumbs", [ids[name]])]
        else:
            holders[name] = [net.instance([ids[name]]) for _ in range(1 + name.startswith("half"))]
    net.allow(ids["deleted"], ids["restored"], 8080)
    return SimpleNamespace(groups=ids, holders=holders, database=net.instance([ids["db"]]))
