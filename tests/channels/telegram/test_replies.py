import re

import pytest

from secondkey.channels import routing
from tests.support.chat import IDS, TELEGRAM
from tests.support.telegram import TOPICS

once = pytest.mark.once


def test_a_reply_a_short_id_and_a_lone_word_each_decide_the_one_request_meant(telegram, acme, tool):
    first, second, third = (telegram.ask("refund", {"amount": amount}) for amount in (1, 2, 3))

    listed = telegram.say("bo", "approve")
    assert "3 requests could be meant" in listed
    assert all(each.id[:8] in listed for each in (first, second, third))
    assert "Denied by bo" in telegram.say("bo", "DENY too much", to=telegram.service.card(first))
    assert acme.agent.read(first).message.endswith("Their reason: too much")
    assert "Approved by bo" in telegram.say("bo", f"/approve@the_bot {second.id[:8].upper()}")
    assert "Approved by cy" in telegram.say("cy", "Approve", to=telegram.service.card(third))

    for request in (first, second, third):
        acme.agent.execute(request, tool)
    assert tool.calls == [{"amount": 2}, {"amount": 3}]


@once
def test_talk_and_second_hand_words_decide_nothing(telegram):
    request = telegram.ask()
    card, typed = telegram.service.card(request), telegram.service.typed

    for text in ("approved?", "approve?", "do not approve", "disapprove"):
        assert telegram.say("bo", text, to=card) is None
    assert telegram.say("bo", "approve", forward_origin={"type": "user"}) is None
    assert telegram.say("bo", "approve", to=card, chat=-5) is None
    assert telegram.say("bo", "approve", date=1) is None
    edited = typed(IDS["bo"], "approve", to=card)
    telegram.post({"update_id": edited["update_id"], "edited_message": edited["message"]})
    refused = [
        telegram.say("bo", "approve if Cy agrees", to=card),
        telegram.say("bo", "deny that rumour"),
        telegram.say("bo", "approve", to=typed(IDS["cy"], "Lunch?")["message"]),
        telegram.say("bo", "approve 00000000", to=card),
        telegram.say("vi", "approve"),
        telegram.say("stranger", "deny"),
    ]
    assert all(said.startswith("Nothing was decided.") for said in refused)
    assert telegram.status(request) == "pending"


@once
def test_a_lone_word_is_judged_by_what_waited_when_it_was_sent(telegram, acme, clock):
    early = telegram.service.typed(IDS["bo"], "approve")
    first = telegram.ask()
    assert "No card here waits" in telegram.send(early)

    second = telegram.ask()
    delayed = telegram.service.typed(IDS["bo"], "approve")
    clock.advance(5)
    acme.cy.deny(first)
    assert "2 requests could be meant" in telegram.send(delayed)
    assert telegram.status(second) == "pending"


@once
def test_an_update_that_comes_again_is_not_acted_on(telegram, acme):
    request = telegram.ask()
    acme.workspace.members.filter(telegram_id=IDS["bo"]).update(telegram_id=None)
    update = telegram.service.typed(IDS["bo"], "approve")
    assert "not linked" in telegram.send(update)

    telegram.apply()
    telegram.send(update)
    assert telegram.status(request) == "pending"
    assert "Approved by bo" in telegram.say("bo", "approve")


@once
def test_no_text_and_no_made_up_button_approves_a_shortened_or_portal_only_card(telegram):
    telegram.apply(rules=[{"name": "wires", "tools": ["wire"], "level": "review", "portal_only": True}])
    for call in (("refund", {"note": "&" * 3700}), ("wire",)):
        request = telegram.ask(*call)
        card = telegram.service.card(request)
        assert telegram.say("bo", "approve").startswith("Nothing was decided.")
        assert "portal" in telegram.say("bo", "approve", to=card)
        assert "portal" in telegram.say("bo", f"approve {request.id[:8]}")
        assert "portal" in telegram.press("bo", f"approve:{request.id.replace('-', '')}:{request.digest[:22]}")
        assert "Denied by bo" in telegram.say("bo", "deny")
        telegram.clock.advance(2)


@once
def test_after_an_edit_only_the_id_on_the_new_card_approves(telegram, acme):
    telegram.apply(rules=[{"name": "all", "level": "review", "editable": True}])
    request = telegram.ask()
    edited = acme.cy.edit(request, {"note": "x" * 5000})
    telegram.deliver()
    long_id = re.search(r"Id (\S+)", telegram.text(request))[1]
    assert "whole call" in telegram.say("bo", f"approve {long_id}")
    acme.cy.edit(edited, {"amount": 9000})
    telegram.deliver()

    assert "was edited" in telegram.say("bo", "approve", to=telegram.service.card(request))
    for text in ("approve", f"approve {request.id[:8]}", f"approve {long_id}"):
        assert "was edited" in telegram.say("bo", text)
    new_id = re.search(r"Id (\S+)", telegram.text(request))[1]
    assert "Approved by bo" in telegram.say("bo", f"approve {new_id}")


@once
def test_a_card_in_the_channels_former_chat_is_not_meant(telegram):
    request = telegram.ask()
    telegram.apply(channels=[TELEGRAM | {"webhook": True, "chat_id": -5}])
    assert "No card here" in telegram.say("bo", "approve", chat=-5, to=telegram.service.card(request))


@once
def test_a_lone_word_could_mean_a_settled_request_whose_card_still_asks(telegram, acme, clock):
    settled, other = telegram.ask(), telegram.ask()
    acme.cy.deny(settled)
    routing.route(acme.workspace.id)
    clock.advance(30)
    delayed = telegram.service.typed(IDS["bo"], "approve")
    assert "Approve" in telegram.buttons(settled)
    assert "2 requests could be meant" in telegram.say("bo", "approve")

    clock.advance(5)
    telegram.deliver()
    assert "2 requests could be meant" in telegram.send(delayed)
    assert telegram.status(other) == "pending"
    assert "Denied by cy" in telegram.say("cy", "deny")  # who denied the first, and so cannot mean that one


@once
def test_a_command_for_another_bot_is_ignored(telegram):
    request = telegram.ask()
    card = telegram.service.card(request)
    for command in ("/approve@some_other_bot", "/deny@the_bot2", "/reject@the", "/link@other_bot CODE", "/start@x"):
        assert telegram.say("bo", command, to=card) is None
    assert telegram.status(request) == "pending"
    assert "Approved by bo" in telegram.say("bo", "/approve@THE_BOT", to=card)


@once
def test_an_addressed_command_decides_nothing_while_the_bot_cannot_learn_its_name(telegram):
    request, telegram.service._getMe = telegram.ask(), None
    assert telegram.say("bo", f"/approve@the_bot {request.id[:8]}").startswith("Nothing was decided.")
    assert telegram.status(request) == "pending"


@once
@pytest.mark.parametrize(("word", "done"), [("approve", "Approved by bo"), ("deny", "Denied by bo")])
@pytest.mark.parametrize("ending", ["denied", "expired", "deleted before its update"])
def test_a_lone_word_is_not_taken_for_the_next_request_after_one_ended(telegram, acme, clock, ending, word, done):
    """A reply to a deleted card looks just like this, and so does a word typed while the cards changed."""
    first = telegram.ask()
    if ending == "deleted before its update":
        telegram.service.messages.clear()
    if ending == "expired":
        clock.advance(601)
    else:
        acme.cy.deny(first)
    telegram.deliver()
    clock.advance(7200 if ending == "deleted before its update" else 30)
    second = telegram.ask()

    said = telegram.say("bo", word)
    assert (telegram.status(second), said.startswith("Nothing was decided.")) == ("pending", True)
    assert second.id[:8] in said
    assert done in telegram.say("bo", f"{word} {second.id[:8]}")


@once
def test_a_lone_approve_works_when_no_other_request_asked_in_the_last_hour(telegram, acme, clock):
    acme.cy.deny(telegram.ask())
    clock.advance(2)
    telegram.deliver()
    clock.advance(3700)
    request = telegram.ask()
    for trace_of_a_reply in ({"message_thread_id": 1}, {"quote": {"text": "refund"}}):
        for word in ("approve", "deny"):
            assert telegram.say("bo", word, **trace_of_a_reply).startswith("Nothing was decided.")
    assert telegram.status(request) == "pending"
    assert "Approved by bo" in telegram.say("bo", "approve")


@once
def test_reject_denies_and_a_whole_id_names_its_request(telegram, acme):
    first, second, third = (telegram.ask("refund", {"amount": amount}) for amount in (1, 2, 3))
    near_miss = first.id[:-1] + ("1" if first.id.endswith("0") else "0")
    assert "No card here" in telegram.say("bo", f"approve {near_miss}")
    assert "No card here" in telegram.say("bo", f"deny {second.id}", to=telegram.service.card(first))

    assert "Approved by bo" in telegram.say("bo", f"approve {first.id.upper()}")
    assert "Denied by bo" in telegram.say("bo", f"/reject {second.id.replace('-', '')} too much")
    assert "Denied by bo" in telegram.say("bo", "Reject", to=telegram.service.card(third))
    assert [telegram.status(each) for each in (first, second, third)] == ["approved", "denied", "denied"]
    assert acme.agent.read(second).message.endswith("Their reason: too much")


@once
def test_cards_go_to_a_forum_topic_and_only_a_word_in_that_topic_means_them(telegram):
    def within(topic):
        opening = {"message_id": topic, "forum_topic_created": {"name": "A topic"}}
        return {"to": opening, "message_thread_id": topic, "is_topic_message": True}

    ours, other = TOPICS
    telegram.apply(channels=[TELEGRAM | {"webhook": True, "topic_id": ours}])
    request = telegram.ask()
    assert telegram.service.card(request)["topic"] == ours
    assert "No card here" in telegram.say("bo", "approve")
    assert "No card here" in telegram.say("bo", "approve", **within(other))
    assert "Approved by bo" in telegram.say("bo", "approve", **within(ours))
    assert [each["topic"] for each in telegram.service.messages.values()] == [ours, None, other, ours]

    telegram.apply(channels=[TELEGRAM | {"webhook": True, "topic_id": 1}])  # General, in its links
    assert telegram.service.card(telegram.ask())["topic"] is None
