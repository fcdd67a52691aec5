"""Reading a total, and adding to it. Neither takes longer as calls pile up.

A total is what waiting calls have reserved, plus what was claimed in the window. A claim is never given back, so the
second part is the total ever claimed minus the last `Subtotal` from before the window. A call that is claimed or
released only marks its `Share`, and whoever next holds the total's lock collects the marked ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Context, Decimal, Inexact
from functools import reduce
from typing import Any, Self
from uuid import UUID

from django.db.models import QuerySet

from approvals.models import ApprovalRequest, Share, Subtotal, Total
from core import crypto, statements, strict_json
from core.statements import prepared

# Room for the largest float and the smallest in one sum. Python's default would round to 28 digits.
EXACT = Context(prec=1000, traps=[Inexact])
_COLLECTED_AT_ONCE = 500


def key(workspace_id: UUID, counter: str, per: list[Any]) -> str:
    return crypto.digest("total", strict_json.canonical([str(workspace_id), counter, per]))


def add(*amounts: Decimal | str) -> Decimal:
    return reduce(EXACT.add, map(Decimal, amounts), Decimal(0))


@dataclass
class Tally:
    """A total with the shares that have ended since it was last written."""

    total: Total
    ended: list[Share] = field(default_factory=list)

    @classmethod
    def read(cls, total_id: str) -> Self:
        """Without the lock, so only to show."""
        return cls(next(iter(_total(total_id)), None) or Total(id=total_id), _ended_shares(total_id))

    @classmethod
    def lock(cls, workspace_id: UUID, counters: dict[str, str]) -> dict[str, Self]:
        """`counters` maps the totals' keys to their counters. Call once in a transaction: the order is by key."""
        totals = []
        for total_id in sorted(counters):
            if not (found := _lock_total(total_id)):
                new = Total(id=total_id, workspace_id=workspace_id, counter=counters[total_id])
                Total.objects.bulk_create([new], ignore_conflicts=True)
                found = _lock_total(total_id)
            totals += found
        shares = statements.together([(_ended_shares, (total.id,)) for total in totals])
        return {total.id: cls(total, ended) for total, ended in zip(totals, shares, strict=True)}

    def used(self, seconds: int | None, now: datetime) -> Decimal:
        since = now - timedelta(seconds=seconds) if seconds else None
        gone = [each.amount for each in self.ended if each.state == Share.State.RELEASED or _is_before(each, since)]
        gone += _claimed_before(self.total.id, since) if since else []
        return EXACT.subtract(add(self.total.reserved, self.total.claimed), add(*gone))

    def store(self, request: ApprovalRequest, amount: Decimal | None, now: datetime) -> None:
        """Under the lock: collect the ended shares, and add the request's amount if it counts."""
        total = self.total
        claims = [(each.ended_at or now, each.amount) for each in self.ended if each.state == Share.State.CLAIMED]
        total.reserved = str(EXACT.subtract(add(total.reserved), add(*(each.amount for each in self.ended))))
        if amount is not None:
            total.latest_id, total.changed_at = request.id, now
            if request.claimed_at:
                claims.append((request.claimed_at, str(amount)))
            else:
                total.reserved = str(add(total.reserved, amount))
                statements.insert([Share(total_id=total.id, request_id=request.id, amount=str(amount))])
        elif not self.ended:
            return
        statements.insert(self._subtotals(claims))
        statements.update(total, ["reserved", "claimed", "claimed_at", "latest", "changed_at"])
        for start in range(0, len(self.ended), _COLLECTED_AT_ONCE):
            Share.objects.filter(pk__in=[each.pk for each in self.ended[start : start + _COLLECTED_AT_ONCE]]).delete()

    def _subtotals(self, claims: Iterable[tuple[datetime, str]]) -> list[Subtotal]:
        total, rows = self.total, []
        for at, amount in sorted(claims):
            # Subtotals must rise with time. A claim that commits after a later one takes that one's time.
            total.claimed, total.claimed_at = str(add(total.claimed, amount)), max(at, total.claimed_at or at)
            rows.append(Subtotal(total_id=total.id, at=total.claimed_at, claimed=total.claimed))
        return rows


def held_by(request: ApprovalRequest) -> dict[str, str]:
    """The request's shares, by their totals' keys."""
    return dict(Share.objects.filter(request=request, ended_at=None).values_list("total_id", "amount"))


def _is_before(share: Share, moment: datetime | None) -> bool:
    return bool(moment and share.ended_at and share.ended_at < moment)


@prepared
def _total(total_id: str) -> QuerySet[Total]:
    return Total.objects.filter(pk=total_id)


@prepared
def _lock_total(total_id: str) -> QuerySet[Total]:
    return Total.objects.select_for_update(no_key=True).filter(pk=total_id)


@prepared
def _ended_shares(total_id: str) -> QuerySet[Share]:
    return Share.objects.filter(total_id=total_id, ended_at__isnull=False)


@prepared
def _claimed_before(total_id: str, moment: datetime) -> QuerySet[Subtotal, str]:
    earlier = Subtotal.objects.filter(total_id=total_id, at__lt=moment)
    return earlier.order_by("-at", "-id").values_list("claimed", flat=True)[:1]
