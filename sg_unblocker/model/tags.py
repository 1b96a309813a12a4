"""The tags that sg-unblocker writes and reads."""

from collections.abc import Mapping

Tags = Mapping[str, str]

PREFIX = "sg-unblocker:"

# On a group that we made. The value is "empty" or "mirror".
PLACEHOLDER = f"{PREFIX}placeholder"

# How the name of a placeholder starts. AWS allows no name that starts with "sg-".
PLACEHOLDER_NAME = "unblocker-"

# On a group that we made: the batch of jobs that it was made for.
BATCH = f"{PREFIX}batch"

# On a group with an open job, followed by the store's id. The value is the job's batch.
# Each store has a key of its own, so two that mark at once cannot overwrite each other.
MARK = f"{PREFIX}store:"

# CloudFormation puts this on what it creates.
STACK = "aws:cloudformation:stack-name"

MAX_TAGS = 50


def marks(tags: Tags) -> dict[str, str]:
    """The batch that each store has open on a group, by store id."""
    return {key.removeprefix(MARK): batch for key, batch in tags.items() if key.startswith(MARK)}


def consents(value: str) -> bool | None:
    """Reads the value of the delete tag. None means that it says neither yes nor no."""
    word = value.strip().lower()
    if word in ("true", "yes", "1"):
        return True
    return False if word in ("false", "no", "0") else None
