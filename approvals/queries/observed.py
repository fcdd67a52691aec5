"""The calls that observe mode marked: what would have become of them, and by which rule."""

import json
from collections import Counter, defaultdict

from django.db.models import Count, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast, StrIndex
from django.db.models.lookups import GreaterThan

from approvals.models import ApprovalRequest

#: Stands for the workspace's default among the names of rules, which cannot hold brackets.
DEFAULT = "(the default)"


def marked(requests: QuerySet[ApprovalRequest], rule: str = "") -> QuerySet[ApprovalRequest]:
    """Those with a `would_be`, which this rule would have set if one is named."""
    requests = requests.filter(would_be__isnull=False)
    if not rule:
        return requests
    if rule == DEFAULT:
        return requests.filter(would_be_rules=[])
    # SQLite cannot search a JSON list, so search its text. It escapes letters outside ASCII, and PostgreSQL does not.
    text = Cast("would_be_rules", TextField())
    escaped, plain = (StrIndex(text, Value(json.dumps(rule, ensure_ascii=each))) for each in (True, False))
    return requests.filter(Q(GreaterThan(escaped, 0)) | Q(GreaterThan(plain, 0)))


def by_rule(requests: QuerySet[ApprovalRequest]) -> dict[str, Counter[str]]:
    """For each rule, how many calls it would have given each level. The rule with the most calls comes first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for level, rules, calls in (
        marked(requests).order_by().values_list("would_be", "would_be_rules").annotate(Count("id"))
    ):
        for rule in rules or [DEFAULT]:
            counts[rule][str(level)] += calls
    return dict(sorted(counts.items(), key=lambda row: (-row[1].total(), row[0])))
