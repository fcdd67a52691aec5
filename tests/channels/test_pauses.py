"""Every kind of channel announces a pause and its lifting."""

import pytest

from tests.channels.delivering import deliver_due
from tests.support import slack as slack_api
from tests.support.chat import chat, slack, telegram  # noqa: F401
from tests.support.receiver import SECRET

pytestmark = pytest.mark.once
REASON = "<!channel> see https://example.net/why password=hunter2hunter2"


def test_email_goes_at_once_and_alone_to_reviewers_and_admins(acme, smtp, still_clock):
    acme.apply(channels=[{"name": "mail", "kind": "email"}])
    for number in range(2):  # the second is held back, to be sent with any that follow
        acme.agent.ask(arguments={"n": number})
        deliver_due()
    smtp.messages.clear()
    made = acme.bo.post("/pauses", reason=REASON, tool="refund")
    deliver_due()
    assert sorted(each["To"][:2] for each in smtp.messages) == ["ad", "an", "bo", "cy"]
    assert {each["Subject"] for each in smtp.messages} == {"[acme] Calls paused"}
    text = smtp.messages[0].get_content()
    assert "bo@example.com paused calls to refund: “<!channel> see https[:]//example[.]net/why" in text
    assert ("hunter2" in text, f"{acme.url}/pauses/?workspace=acme" in text) == (False, True)

    acme.ad.post(f"/pauses/{made.id}/lift")
    deliver_due()
    assert [each["Subject"] for each in smtp.messages[4:]] == ["[acme] Pause lifted"] * 4
    assert "Nothing is paused." in smtp.messages[-1].get_content()


def test_a_webhook_gets_both_events_with_the_pause(acme, new_receiver):
    hook = new_receiver()
    acme.apply({"HOOK_SECRET": SECRET}, channels=[hook.channel()])
    made = acme.bo.post("/pauses", reason=REASON, runner="agent")
    acme.ad.post(f"/pauses/{made.id}/lift")
    deliver_due()
    for name, actor in (("pause.created", "bo@example.com"), ("pause.lifted", "ad@example.com")):
        [data] = [post.verified()["data"] for post in hook.of(name)]
        assert (data["id"], data["runner"], data["actor"]["name"]) == (made.id, "agent", actor)
        assert "hunter2" not in str(data)


def test_a_room_hears_of_both_and_nothing_in_the_reason_is_live(chat, acme):  # noqa: F811
    made = acme.bo.post("/pauses", reason=REASON)
    chat.deliver()
    acme.bo.post(f"/pauses/{made.id}/lift")
    chat.deliver()
    cards = [each for each in chat.service.messages.values() if "/pauses/" in str(each)]
    texts = [slack_api.shown(each) if chat.kind == "slack" else each["text"] for each in cards]
    assert [text.splitlines()[0] for text in texts] == ["Calls paused", "Pause lifted"]
    assert ("bo@example.com paused all calls: “<!channel>" in texts[0], "hunter2" in texts[0]) == (True, False)
    assert "example.net" not in chat.api.live_text(cards[0])
