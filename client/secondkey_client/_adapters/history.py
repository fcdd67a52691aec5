"""Tells apart the tool calls of a conversation whose model reuses their ids, such as `call_0` in every turn.

All of it is read from the agent's saved state, so a turn that is resumed in another process is known for the same turn.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .._base.json import digest

#: The key in a message's metadata under which the counts outlive the older messages, which an agent may trim.
COUNTS = "secondkey_call_ids"
# A tool's name, or a counter that starts in each turn, such as `call_0` or `functions.balance:0`.
_LIKELY_TO_RECUR = re.compile(r"\D*|(.*[_:-])?0")
# The server's limit.
_MAX_ID = 256


@dataclass(frozen=True)
class Prompt:
    """A message from the user."""

    text: str


@dataclass(frozen=True)
class Turn:
    """The ids of the tool calls in one response of the model."""

    ids: Sequence[str]
    #: How often each id had been used by the end of this turn, if that was saved with it.
    counts: Mapping[str, int] = field(default_factory=dict)


History = Sequence[Prompt | Turn]


@dataclass(frozen=True)
class CallPosition:
    """Where a tool call stands in its conversation."""

    model_id: str
    #: 1 for the first call with this id, and higher for each later one.
    use: int = 1
    #: The user's messages up to the call, which are the same again on a rerun.
    prompts: Sequence[str] = ()
    is_first_since_prompt: bool = True
    #: The framework's name for the model's response, which is the same again on a resume.
    turn_id: str | None = None
    #: What to save under `COUNTS`. Empty for a model whose ids are random.
    counts: Mapping[str, int] = field(default_factory=dict)

    @property
    def call_id(self) -> str:
        return numbered(self.model_id, self.use)


def numbered(model_id: str, use: int) -> str:
    # Some providers give every call an empty id.
    plain = model_id or "call"
    if len(plain) > _MAX_ID:
        plain = f"{plain[:40]}~{digest(plain)[:20]}"
    return plain if use == 1 else f"{plain}@{use}"


def position_in(history: History, index: int, turn_id: str | None) -> CallPosition:
    """The position of the call at `index` in the turn that ends `history`."""
    counts: Counter[str] = Counter()
    since_prompt: list[str] = []
    turn = Turn([])
    for entry in history:
        if isinstance(entry, Prompt):
            since_prompt.clear()
        else:
            turn = entry
            since_prompt += turn.ids
            _count(counts, turn)
    model_id = turn.ids[index]
    later = turn.ids[index + 1 :].count(model_id)
    reuses_ids = max(counts.values()) > 1
    return CallPosition(
        model_id,
        use=counts[model_id] - later,
        prompts=[entry.text for entry in history if isinstance(entry, Prompt)],
        is_first_since_prompt=since_prompt.count(model_id) - later == 1,
        turn_id=turn_id,
        counts={each: uses for each, uses in counts.items() if reuses_ids or _LIKELY_TO_RECUR.fullmatch(each)},
    )


def call_ids_by_turn(history: History) -> Iterator[list[tuple[str, str]]]:
    """For each turn, the model's id and the call id of each of its calls."""
    counts: Counter[str] = Counter()
    for turn in history:
        if isinstance(turn, Turn):
            _count(counts, turn)
            yield [
                (each, numbered(each, counts[each] - turn.ids[index + 1 :].count(each)))
                for index, each in enumerate(turn.ids)
            ]


def _count(counts: Counter[str], turn: Turn) -> None:
    counts.update(turn.ids)
    for model_id, saved in turn.counts.items():
        counts[model_id] = max(counts[model_id], saved)
