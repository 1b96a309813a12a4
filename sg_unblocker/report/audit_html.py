"""An audit as one HTML file that asks nothing of the network."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from sg_unblocker.model import phrases
from sg_unblocker.model.audit import Audit, Verdict
from sg_unblocker.model.clock import timestamp
from sg_unblocker.report import audit_detail, audit_words
from sg_unblocker.report.audit_search import search_index
from sg_unblocker.report.not_searched import not_searched
from sg_unblocker.report.refusals import worded
from sg_unblocker.report.safe import printable


def audit_html(audit: Audit, config: Path | None) -> str:
    templates = Environment(
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        words=audit_words, phrases=phrases, detail=audit_detail, verdicts=list(Verdict)
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["worded"] = worded
    style, script = _asset("audit.css"), _asset("audit.js")
    return templates.from_string(_asset("audit.html.j2")).render(
        audit=audit,
        config=config,
        facts=search_index(audit.findings),
        taken_at=timestamp(audit.taken_at),
        checked=sorted({source for f in audit.findings for source in f.plan.checked}),
        not_searched=not_searched(audit.skipped),
        group_row=vars(templates.from_string(_asset("audit_group.html.j2")).module)["group_row"],
        style=Markup(style),
        script=Markup(script),
        # Only our own style and script may apply, and nothing may be fetched.
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'",
    )


def _asset(name: str) -> str:
    return files("sg_unblocker.report").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _as_text(value: object) -> object:
    """Escaping leaves control characters alone, and one of them can turn a name backwards."""
    return value if isinstance(value, Markup) else printable(str(value))
