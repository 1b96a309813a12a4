"""Installs the project as users do, and runs it far from the checkout. pip needs its index."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.deploy.templates import ROOT
from tests.support import DELETE

pytestmark = pytest.mark.e2e

# Read at import: the fixtures give each test an empty home, without the user's pip settings.
USERS_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))
}


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, env=USERS_ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def from_a_wheel(source):
    run(sys.executable, "-m", "build", "--outdir", "dist", cwd=source)
    return next(source.glob("dist/*.whl"))


def from_git(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run("git", *author, "commit", "--no-gpg-sign", "--message", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_a_wheel, from_git])
def test_the_installed_command_deletes_a_tagged_group_without_moto(package, live, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    run(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    pinned = ("--constraint", ROOT / "constraints.txt")
    run(venv / "bin/pip", "install", "--no-compile", *pinned, package(source), cwd=tmp_path)
    shutil.rmtree(source)

    def installed(*arguments):
        environment = os.environ | live.aws.serve() | {"SG_UNBLOCKER_CONFIG": str(live.config)}
        environment.pop("PYTHONPATH", None)
        command = [venv / "bin/sg-unblocker", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )

    net = live.aws.network()
    old, kept = net.group("old", tags=DELETE), net.group("kept")
    net.allow(kept, old, port=5432)
    server = net.instance([old, kept])

    # The report's template is not Python, so only packaging can lose it.
    assert old in installed("audit", "--format", "html").stdout
    swept = installed("run", "--once")
    assert swept.returncode == 0, swept.stderr
    assert not net.exists(old)
    assert set(net.groups_of(server)) == {kept}

    assert "moto" not in run(venv / "bin/pip", "list", cwd=tmp_path)
    demo = installed("demo")
    assert demo.returncode == 1
    assert "`demo` extra" in demo.stderr
