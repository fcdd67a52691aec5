"""What channels say of a pause and of its lifting."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from django.conf import settings

from approvals import previews
from audit import sentences
from audit.names import EventName
from secondkey.channels.messages import Message

_CHARS = 600


@dataclass(frozen=True)
class PauseNews:
    title: str
    #: Who did what, and why. It is masked and on one line, but holds a person's words.
    text: str
    #: Our own words on what holds now.
    state: str
    url: str

    @classmethod
    def of(cls, message: Message) -> Self:
        assert message.event
        event, policy = sentences.parse(message.event.leaf), message.policy
        if message.event.name == EventName.PAUSE_LIFTED:
            title = "Pause lifted"
            state = "Calls may still be paused: another pause is in force." if policy.pauses else "Nothing is paused."
        elif any(str(each.id) == event["data"].get("pause") for each in policy.pauses):
            title, state = "Calls paused", "None of these calls starts until the pause is lifted."
        else:
            title, state = "Calls were paused", "The pause has been lifted since."
        # Masked before it is cut, which could leave half a secret unrecognised.
        reason = " ".join(previews.mask_text(sentences.quote(event)).split())
        text = sentences.statement(event) + (f": “{previews.shorten(reason, _CHARS)}”" if reason else ".")
        url = f"{settings.PUBLIC_URL}/pauses/?{urlencode({'workspace': policy.workspace.name})}"
        return cls(title, text, state, url)
