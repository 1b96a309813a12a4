"""How a command that writes reports: as text, or as one JSON document at its end.

result = Result(engine, where, format)
result.show(plan_text(plan))
jobs = watch(engine, ...)
return result.end(exit_for(jobs), jobs, plan=plan_json(plan))
"""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, RenderableType

from sg_unblocker.cli import terminal
from sg_unblocker.cli.exits import Exit
from sg_unblocker.cli.options import Where
from sg_unblocker.engine.context import Engine
from sg_unblocker.model.job import Job
from sg_unblocker.report.job_data import jobs_json
from sg_unblocker.report.job_text import outcomes


@dataclass(frozen=True)
class Result:
    engine: Engine
    where: Where
    format: str

    def show(self, text: RenderableType) -> None:
        """With JSON it goes to stderr, because a person may still be asked to agree to it."""
        Console(stderr=self.format == "json").print(text, crop=False)

    def end(self, code: Exit, jobs: Sequence[Job] = (), **fields: object) -> Exit:
        """Says what became of the jobs. `fields` are the command's own additions to the JSON."""
        self.show(outcomes(jobs, self.where.config))
        return self.end_quietly(code, jobs, **fields)

    def end_quietly(self, code: Exit, jobs: Sequence[Job] = (), **fields: object) -> Exit:
        """For a command that has shown its own summary."""
        if self.format == "json":
            store = self.engine.store
            journals = store.journals(job.id for job in jobs) if jobs else {}
            about = {"outcome": code.name.lower(), "store": store.location}
            terminal.show_json(jobs_json(jobs, journals, self.where.config) | about | fields)
        return code
