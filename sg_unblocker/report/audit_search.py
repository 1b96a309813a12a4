"""What the page's search finds each group by.

Only facts about the group itself count. An instance at the far end of its traffic does not, or a
search for that instance would find groups that it does not have.
"""

from collections.abc import Iterator, Sequence

from sg_unblocker.model import phrases
from sg_unblocker.model.audit import Finding
from sg_unblocker.report import audit_words as words
from sg_unblocker.report.safe import printable


def search_index(findings: Sequence[Finding]) -> dict[str, object]:
    """Each row is pairs of positions in `texts`, which has each text once: a label and a fact."""
    texts: dict[str, int] = {}
    rows = [
        [texts.setdefault(text, len(texts)) for pair in _facts(finding) for text in pair]
        for finding in findings
    ]
    return {"texts": list(map(printable, texts)), "rows": rows}


def _facts(finding: Finding) -> Iterator[tuple[str, str]]:
    """The label says why the row matched. What the row shows anyway has none."""
    group, held, names = finding.group, finding.held, finding.plan.names
    shown = (group.name, group.id, str(finding.plan.target), group.vpc_id, finding.verdict)
    yield from (("", text) for text in (*shown, *words.flags(finding)))
    yield from (("tag", f"{key}={value}") for key, value in group.tags.items())
    yield "description", group.description
    for holder in held.holders:
        yield "held by", str(holder)
        others = (it for it in (*holder.aliases, *holder.enis) if it not in str(holder))
        yield from ((f"held by {holder}, as", it) for it in others)
        yield from ((f"held by {holder}, tagged", f"{k}={v}") for k, v in holder.tags.items())
    yield from (("associated with", it.vpc_id) for it in held.associations)
    yield from (("named by", str(latent)) for latent in held.latent)
    for rule in group.rules:
        yield "its rule", f"{phrases.access(rule, names)} {rule.description}".rstrip()
    for group_id in dict.fromkeys(rule.group_id for rule in held.rules):
        yield "named by a rule in", names[group_id]
    if finding.stalled_by:
        yield "stalled by", finding.stalled_by
