"""`--save`, for `plan` and `audit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sg_unblocker.cli import terminal
from sg_unblocker.cli.options import Where
from sg_unblocker.cli.output_file import replacing
from sg_unblocker.model.phrases import count
from sg_unblocker.model.saved_plan import SavedGroup
from sg_unblocker.report.job_words import with_config
from sg_unblocker.report.lines import BAD


@contextmanager
def saving(file: Path | None, where: Where) -> Iterator[list[SavedGroup]]:
    """Writes the groups that are put into the list.

    It writes an empty plan too, or an older one in that file would pass for the new one.
    """
    groups: list[SavedGroup] = []
    if file is None:
        yield groups
        return
    from sg_unblocker.state.plan_file import plan_file_text  # Only --save pays for its models.

    with replacing(file) as stream:
        yield groups
        stream.write(plan_file_text(groups))
    terminal.say(f"Saved {count(len(groups), 'group')} to {file}.")
    if cutting := sum(bool(group.approval.lost) for group in groups):
        terminal.say((f"Deleting {cutting} of them cuts live traffic.", BAD))
    if groups:
        # Without these, `apply` would find the plan to be outside the policy's targets.
        scope = [it for account in where.accounts for it in ("--account", account)]
        scope += (it for region in where.regions for it in ("--region", region))
        scope += ["--profile", where.profile] if where.profile else []
        command = with_config(["apply", str(file), *scope], where.config)
        terminal.say(f"Once it is reviewed, run `{command}`")
