"""A VPC with one group of each kind, and text that would like to be more than text."""

from tests.support import DELETE, PROTECT

HOSTILE = (
    "</noscript></title></style></script><script>window.hacked=1</script>",
    '"><img src=x onerror="window.hacked=1">',
    "=HYPERLINK(A1)",
    "[bold red]x[/] {{ 7*7 }} \x9b2J\u202e\nsg-forged",
)

VERDICTS = {
    "old-bastion": "unused",
    "blue": "rules-or-leftovers",
    "green": "rules-or-leftovers",
    "old-nodes": "rules-or-leftovers",
    "batch-workers": "latent-only",
    "web": "live",
    "database": "live",
    "payments": "protected",
    "default": "default",
}


def build(net):
    """Returns the groups' ids by name."""
    tags = {"old-bastion": DELETE, "payments": PROTECT, "web": {"team": "storefront"}}
    ids = {name: net.group(name, tags.get(name)) for name in VERDICTS if name != "default"}
    net.allow(ids["blue"], ids["green"])
    net.allow(ids["green"], ids["blue"])
    net.allow(ids["web"], "0.0.0.0/0", 443, description="Customers")
    net.allow(ids["database"], ids["web"], 5432)
    net.instance(ids["web"], {"Name": "web-1"})
    net.function("thumbnails", ids["web"])
    net.endpoint(ids["web"])
    net.instance(ids["database"])
    net.instance(ids["payments"])
    net.eni(ids["old-nodes"], "cni")
    net.launch_template("workers", ids["batch-workers"])
    return ids | {"default": net.default_group}


def build_hostile(net):
    for text in HOSTILE:
        group = net.group(text, {text: text}, description=text)
        net.allow(group, net.default_group)
        net.allow(net.default_group, group, description="=1+1 &lt;b&gt; {{ 7*7 }}")
        net.instance(group, {"Name": text})
        net.eni(group, description=text)


TYPED = ("\u958b\u767a\u3000web", "team\u00a0a", "\u0645\u06cc\u200c\u0631\u0648\u062f")
