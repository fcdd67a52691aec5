# ruff: noqa: F811
import pytest

from approvals.content import messages
from approvals.models import ApprovalRequest
from tests.support.chat import chat, slack, telegram  # noqa: F401

pytestmark = pytest.mark.once

SWAP = {"from_token": "ETH", "to_token": "PEPE"}


def test_a_guess_cannot_be_approved_in_chat_until_its_path_is_public(chat, acme):
    guess = chat.ask("swap", SWAP)
    assert "masked only because of its name" in chat.text(guess)
    assert "Approve" not in chat.buttons(guess)

    chat.apply(tools=[{"name": "swap", "public": [*SWAP]}])
    shown, later = (chat.ask("swap", SWAP | {"amount": amount}) for amount in (1, 2))
    assert "PEPE" in chat.text(shown)
    assert chat.press("bo", chat.buttons(shown)["Approve"]).startswith("Approved")

    chat.apply(tools=[])
    assert "only in the portal" in chat.press("bo", chat.buttons(later)["Approve"])
    assert chat.status(later) == "pending"


def test_a_card_masks_a_path_that_was_declared_secret_after_the_call(chat, acme):
    request = chat.ask("charge", {"number": "4000056655665556"})
    chat.apply(tools=[{"name": "charge", "secrets": ["number"]}])
    acme.bo.deny(request)
    chat.deliver()
    assert '"number": "⟦masked secret, 16 characters⟧"' in chat.text(request)


def test_a_call_that_may_already_have_run_cannot_be_approved_from_its_card(chat, acme, clock):
    request = acme.agent.ask()
    ApprovalRequest.objects.filter(pk=request.id).update(rewound_at=clock.now())
    chat.deliver()
    assert messages.MAY_HAVE_RUN in chat.text(request)
    assert "Approve" not in chat.buttons(request)
