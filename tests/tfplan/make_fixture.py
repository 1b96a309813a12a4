"""Plans and applies stack/ with the real OpenTofu, and records the plan and the apply's errors.

PATH=.tools/bin:$PATH python -m tests.tfplan.make_fixture
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

from sg_unblocker.sandbox import Sandbox
from tests.e2e.opentofu import Tofu

STACK = Path(__file__).parent / "stack"
FIXTURES = Path(__file__).parent / "fixtures"


def prepare(aws, folder):
    """Applies the old stack, does what other people did to it, and puts the new one in place."""
    aws.delays.termination = 0.3
    net, tofu = aws.network(), Tofu(aws, folder)

    def configure(version, **variables):
        shutil.copy(STACK / version / "edited.tf", folder)
        tofu.set(**variables)

    shutil.copytree(STACK, folder, dirs_exist_ok=True)
    configure("old", changed=False, vpc=net.vpc_id, subnet=net.subnet_ids[0])
    tofu.init()
    assert not (errors := tofu.apply()), errors

    made, imported = tofu.outputs(), net.group("by-hand")
    first, second = made["cycle"]
    net.allow(second, first)
    net.eni(made["outsider"])
    net.eni(imported)
    net.set_groups(made["unlinked_eni"], [*net.groups_of(made["unlinked_eni"]), *made["unlinked"]])
    configure("new", changed=True, imported=imported)
    return tofu


def error_codes(errors):
    return {address: re.search(r"api error ([\w.]+)", text)[1] for address, text in errors.items()}


def _record(name, shown, wanted=lambda resource: True):
    """Leaves out the parts that repeat `resource_changes`, and attributes that are empty."""

    def module(of):
        kept = ("address", "deposed_key", "depends_on")
        resources = [{k: r[k] for k in kept if k in r} for r in of["resources"] if wanted(r)]
        children = [module(child) for child in of.get("child_modules", ())]
        return of | {"resources": resources, "child_modules": children}

    plan = json.loads(shown)
    changes = list(filter(wanted, plan["resource_changes"]))
    for resource in changes:
        del resource["provider_name"]
        change = resource["change"]
        del change["before_sensitive"], change["after_sensitive"]
        for part in filter(change.get, ("before", "after", "after_unknown")):
            change[part] = {k: v for k, v in change[part].items() if v or type(v) is int}
    trimmed = {key: plan[key] for key in ("format_version", "terraform_version", "errored")} | {
        "planned_values": {},
        "resource_changes": changes,
        "prior_state": {
            "values": {"root_module": module(plan["prior_state"]["values"]["root_module"])}
        },
    }
    text = json.dumps(trimmed, separators=(",", ":")).replace('{"address"', '\n{"address"')
    (FIXTURES / name).write_text(text + "\n")


def main():
    with Sandbox() as aws, tempfile.TemporaryDirectory() as folder:
        tofu = prepare(aws, Path(folder))
        _record("plan.json", tofu.plan())
        codes = json.dumps(error_codes(tofu.apply("tfplan")), indent=2, sort_keys=True)
        (FIXTURES / "errors.json").write_text(codes + "\n")
        _record("deposed.json", tofu.plan(), lambda resource: resource["name"] == "deposed")


if __name__ == "__main__":
    main()
