"""Exit codes."""

from collections.abc import Iterable
from enum import IntEnum

from sg_unblocker.model.job import Job, JobState


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    REFUSED = 3
    WAITING = 4


def exit_for(jobs: Iterable[Job]) -> Exit:
    """The worst outcome among jobs that were meant to delete."""
    states = {job.state for job in jobs}
    if any(state.turned_back for state in states):
        return Exit.ERROR
    if any(state.open or state is JobState.PARTLY_MOVED for state in states):
        return Exit.WAITING
    return Exit.REFUSED if JobState.REFUSED in states else Exit.DONE
