"""Choosing events. The API, the portal and the command all read their filters here.

A search also reads an event's sentence, which is not stored. So the database finds the candidates, and `Filter.fits`
has the last word.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any
from uuid import UUID

from django.db.models import Func, Q, QuerySet, TextField

from audit import packing, sentences
from audit.models import Event, SharedText
from audit.names import EventName
from core import periods, search
from core.errors import InvalidRequest

FIELDS = {
    "from": "The first day (2030-01-31), or an RFC 3339 time.",
    "to": "The last day or time, which is included.",
    "tz": "The time zone of those days, such as Europe/Paris. UTC by default.",
    "run": "A run's id.",
    "approval": "An approval request's id.",
    "actor": "A person's email or a runner's name. An approval is found by each of its approvers.",
    "event": "An event's name, or a family such as approval.*",
    "q": "Words, or phrases in quotes, that the event's JSON or its description must all hold.",
}
_LONGEST = 254
# A leaf spells other characters than ASCII as escapes, whose case the database cannot fold.
_ESCAPE = "\\u"


@dataclass(frozen=True)
class Filter:
    given: dict[str, str]
    zone: tzinfo
    condition: Q
    terms: list[str]

    def candidates(self, workspace_id: UUID) -> QuerySet[Event]:
        return Event.objects.alias(text=_AsText("body"), hex=_AsHex("digests")).filter(
            self.condition, workspace_id=workspace_id
        )

    def fits(self, leaf: bytes) -> bool:
        """Whether a candidate is chosen."""
        if not (actor := self.given.get("actor")) and not self.terms:
            return True
        event = sentences.parse(leaf)
        # The database cannot tell an approver's name from other text in the event.
        people = [event["actor"]["name"], *sentences.approvers(event)]
        if actor and len(people) > 1 and actor.casefold() not in map(str.casefold, people):
            return False
        return not self.terms or search.contains_all(_texts(event), self.terms)

    @property
    def recordable(self) -> dict[str, Any]:
        """Without the words of a search: someone may look for a secret, and the log cannot be erased."""
        return self.given | ({"q": True} if "q" in self.given else {})


class _AsText(Func):
    template, output_field = "CAST(%(expressions)s AS TEXT)", TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **more: Any) -> Any:
        return self.as_sql(compiler, connection, template="convert_from(%(expressions)s, 'UTF8')", **more)


class _AsHex(Func):
    function, output_field = "hex", TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **more: Any) -> Any:
        return self.as_sql(compiler, connection, template="encode(%(expressions)s, 'hex')", **more)


def parse(values: Mapping[str, Any]) -> Filter:
    given = {name: text for name in FIELDS if (text := (values.get(name) or "").strip())}
    for name, text in given.items():
        if len(text) > _LONGEST or re.search("[\x00\ud800-\udfff]", text):
            raise InvalidRequest(name, f"must be text of at most {_LONGEST} characters.")
    zone, terms = periods.zone(given.get("tz", "UTC")), search.terms(given.get("q", ""))
    condition = periods.within("at", given.get("from", ""), given.get("to", ""), zone)
    for name in given.keys() & {"run", "approval"}:
        # As a subquery, so that SQLite uses this column's index and does not walk the whole workspace.
        condition &= Q(pk__in=Event.objects.filter(**{f"{name}_id": _id(name, given[name])}).values("pk"))
    if actor := given.get("actor"):
        with_approvers = Q(name=EventName.APPROVAL_APPROVED, text__contains='"approvers":["')
        among_approvers = with_approvers & Q(text__icontains=json.dumps(actor.lower()))
        condition &= Q(actor_name__iexact=actor) | among_approvers
    if event := given.get("event", "").lower():
        condition &= Q(name__startswith=event[:-1]) if event.endswith("*") else Q(name=event)
    if words := set(re.findall(r"[^\W_]+", " ".join(terms))):
        condition &= Q(*map(_may_hold, sorted(words))) | Q(text__contains=_ESCAPE) | _shares(_ESCAPE)
    return Filter(given, zone, condition, terms)


def _may_hold(word: str) -> Q:
    """Each word of a sentence comes from the event's JSON, from its wording, or from the name of a system actor."""
    by_system = Q(actor_type="system") if sentences.may_name_the_system(word) else Q()
    of_a_person = Q(text__contains='"person":') if word in "for" else Q()  # as in "(for dee@example.com)"
    in_json = Q(text__icontains=word) | Q(_was_packed_away(word), layout__isnull=False)
    return Q(name__in=sentences.worded_with(word)) | by_system | of_a_person | in_json


def _was_packed_away(word: str) -> Q:
    """The word may be in a part of the leaf that a packed event keeps outside its `body`."""
    layouts = [
        (number, f"{packing.OPENING_KEYS} {each.name} {each.text}") for number, each in enumerate(packing.LAYOUTS)
    ]
    found = Q(layout__in=[number for number, text in layouts if word in text]) | _shares(word)
    found |= Q(actor_type__contains=word) | Q(actor_name__icontains=word)
    if re.fullmatch("[0-9a-f]+", word):
        found |= (
            Q(hex__icontains=word) | Q(id__contains=word) | Q(run_id__contains=word) | Q(approval_id__contains=word)
        )
    if re.fullmatch("[0-9tz]+", word):
        # The database spells a time without T and Z, and PostgreSQL also without the last zeros.
        found |= Q(*(Q(at__contains=digits.rstrip("0")) for digits in re.split("[tz]", word)))
    return found


def _shares(text: str) -> Q:
    return Q(shared__in=SharedText.objects.filter(text__icontains=text))


def _texts(event: Mapping[str, Any]) -> list[str]:
    """Its sentence, its JSON as stored and as the list shows it, and its strings without JSON's escapes."""
    as_json = (json.dumps(event, ensure_ascii=False, separators=each) for each in [(",", ":"), (", ", ": ")])
    return [sentences.sentence(event), *as_json, *_strings(event["data"])]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)


def _id(name: str, text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise InvalidRequest(name, "must be an id (a UUID).") from None
