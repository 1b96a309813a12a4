"""Runs the real OpenTofu and its AWS provider against the sandbox."""

import json
import os
import shutil
import subprocess
from pathlib import Path

PROVIDER = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
}
"""
ROLE = "terraform"


def use_packaged_provider(folder):
    """Points a copy of some code at the provider beside `tofu`. Returns the option for `init`."""
    plugins = Path(shutil.which("tofu")).parents[1] / "plugins"
    (provider,) = plugins.glob("*/hashicorp/aws")
    for path in folder.rglob("*.tf"):
        address = provider.relative_to(plugins).as_posix()
        path.write_text(path.read_text().replace('"hashicorp/aws"', f'"{address}"'))
    return f"-plugin-dir={plugins}"


class Tofu:
    """One working directory. To the sandbox it is an outsider with the role `terraform`."""

    def __init__(self, aws, folder):
        self.program = shutil.which("tofu")
        assert self.program, "tofu is not on PATH; run `make tools`, then `make e2e`"
        self.folder = folder
        self.variables = {}
        # The user's own settings could name a backend, a mirror or extra arguments.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TF_", "TOFU_"))}
        self.environment = inherited | aws.serve(role=ROLE) | {"CHECKPOINT_DISABLE": "1"}
        folder.mkdir(exist_ok=True)
        (folder / "provider.tf").write_text(PROVIDER)

    def set(self, **variables):
        self.variables |= variables
        (self.folder / "terraform.tfvars.json").write_text(json.dumps(self.variables))

    def init(self):
        self("init", use_packaged_provider(self.folder))

    def run(self, *arguments):
        return subprocess.run(
            [self.program, *arguments],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def plan(self, *arguments):
        """Saves the plan as `tfplan`, and returns what `show -json` makes of it."""
        self("plan", "-out=tfplan", *arguments)
        return self("show", "-json", "tfplan")

    def apply(self, *arguments):
        """Returns the errors, by the address that each is about."""
        result = self.run("apply", "-auto-approve", "-json", "-parallelism=100", *arguments)
        events = [json.loads(line) for line in result.stdout.splitlines()]
        errors = [event["diagnostic"] for event in events if event["@level"] == "error"]
        assert bool(errors) == bool(result.returncode), result.stderr
        # An error in a destroy names no address, only the id that was being destroyed.
        started = (event["hook"] for event in events if event["type"] == "apply_start")
        ids = {hook["id_value"]: hook["resource"]["addr"] for hook in started if "id_value" in hook}

        def address(error):
            named = (address for id, address in ids.items() if f"({id})" in error["summary"])
            return error.get("address") or next(named, "")

        return {address(error): f"{error['summary']} {error['detail']}" for error in errors}

    def outputs(self):
        state = json.loads((self.folder / "terraform.tfstate").read_text())
        return {name: output["value"] for name, output in state["outputs"].items()}
