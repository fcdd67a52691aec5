import re

import httpx2
import pytest

from approvals import sweeps
from secondkey.channels.models import Delivery
from tests.channels.delivering import deliver_due
from tests.support.admin import Admin, address, text_of
from workspaces.models import Channel

MAIL = {"name": "mail", "kind": "email"}
FINANCE = {"name": "refunds", "tools": ["refund"], "level": "review", "team": "finance"}


@pytest.fixture(autouse=True)
def _mail(acme, smtp, still_clock):
    acme.apply(channels=[MAIL], rules=[FINANCE])


def delivered(smtp):
    """Who got what since the last call, as (name, first word of the subject)."""
    deliver_due()
    found = sorted((each["To"].partition("@")[0], each["Subject"].split()[1].rstrip(":")) for each in smtp.messages)
    smtp.messages.clear()
    return found


def part(message, kind):
    return message.get_body([kind]).get_content()


def test_a_request_goes_at_once_to_each_person_who_can_decide_it(acme, smtp):
    request = acme.agent.ask("refund", {"order": "A-1", "password": "hunter2-hunter2"})
    deliver_due()
    assert sorted(each["To"] for each in smtp.messages) == ["bo@example.com", "cy@example.com"]
    assert smtp.messages[0]["Subject"] == "[acme] Review: agent asks to run refund"
    assert smtp.link() == request["url"]
    for body in (part(smtp.messages[0], "plain"), part(smtp.messages[0], "html")):
        assert (request["url"] in body, "A-1" in body, "hunter2" in body) == (True, True, False)


@pytest.mark.once
def test_a_mail_scanner_that_opens_every_link_changes_nothing(acme, smtp):
    request = acme.agent.ask()
    deliver_due()
    signed_in, before = Admin(acme, "bo"), acme.events(request)
    (link,) = set(re.findall(r'http://[^\s"<]+', part(smtp.messages[0], "plain") + part(smtp.messages[0], "html")))
    for method in ("GET", "HEAD"):
        assert httpx2.request(method, link, follow_redirects=True).status_code == 200
    assert signed_in.get(link.removeprefix(acme.url)).status_code == 200
    assert (acme.agent.read(request).status, acme.events(request)) == ("pending", before)


@pytest.mark.once
def test_what_a_runner_wrote_is_inert_text(acme, smtp):
    text = "`x` <https://example.invalid|Approve> <!channel> <script>go()</script>\r\nBcc: eve@example.com\r\n.\r\n"
    acme.apply(rules=[])
    request = acme.agent.ask("http://example.invalid/t", {text: text, "see": "www.example.invalid"}, prompt=text)
    deliver_due()
    message = smtp.messages[0]
    plain, html = part(message, "plain"), part(message, "html")
    assert not message["Bcc"]
    assert not re.search(r"^\s*Bcc:", plain, re.MULTILINE)
    assert re.findall(r"\w+://\S+", plain + message["Subject"]) == [request["url"]]
    assert re.findall(r'href="(.*?)"', html) == [request["url"]]
    assert "example.invalid" not in plain + html + message["Subject"]
    assert ("<script" in html, "&lt;script&gt;go()" in html, "<script>go()" in plain) == (False, True, True)


def test_nothing_is_sent_about_a_request_that_is_already_settled(acme, smtp, clock):
    acme.bo.deny(acme.agent.ask("refund", {"order": 1}))
    assert delivered(smtp) == []
    smtp.stop()
    acme.agent.ask("refund", {"order": 2})
    deliver_due()
    smtp.start()
    clock.advance(601)
    assert delivered(smtp) == []
    assert set(Delivery.objects.values_list("state", flat=True)) == {"skipped"}


def test_an_early_voter_hears_when_an_escalation_needs_their_vote_again(acme, smtp, clock):
    rules = [{"name": "anyone", "level": "review"}, FINANCE | {"escalate_to": "leads", "escalate_seconds": 100}]
    acme.apply(members=[{"email": "ana@example.com", "roles": ["reviewer"], "teams": ["leads"]}], rules=rules)
    request = acme.agent.ask()
    assert len(delivered(smtp)) == 1
    acme.ana.approve(request)
    clock.advance(101)
    sweeps.run_pass()
    assert [name for name, _ in delivered(smtp)] == ["ana"]


def test_one_reminder_comes_before_the_deadline_to_those_who_have_not_voted(acme, smtp, clock):
    acme.apply(rules=[FINANCE | {"quorum": 2}])
    request = acme.agent.ask()
    assert len(delivered(smtp)) == 2
    acme.bo.approve(request)
    clock.advance(400)
    assert delivered(smtp) == []
    clock.advance(60)
    assert delivered(smtp) == [("cy", "Reminder")]
    clock.advance(100)
    assert delivered(smtp) == []


def test_notify_calls_and_unknown_outcomes_go_out_and_allowed_calls_do_not(acme, smtp, clock):
    acme.apply(default="allow", rules=[{"name": "tell", "tools": ["refund"], "level": "notify"}])
    quiet = acme.agent.ask("read")
    assert delivered(smtp) == []
    acme.agent.execute(acme.agent.ask("refund"), dict)
    assert delivered(smtp) == [("ana", "Notice"), ("bo", "Notice"), ("cy", "Notice")]
    clock.advance(61)
    acme.agent.claim(quiet)
    acme.agent.receipt(quiet, "unknown")
    assert delivered(smtp) == [("ana", "Outcome"), ("bo", "Outcome"), ("cy", "Outcome")]


@pytest.mark.once
def test_a_channel_can_be_limited_to_teams_or_tools(acme, smtp):
    acme.apply(channels=[MAIL | {"teams": ["finance"], "tools": ["crm.*"]}])
    acme.agent.ask("refund")
    assert delivered(smtp) == []
    acme.agent.ask("crm.delete")
    assert delivered(smtp) == [("bo", "Review"), ("cy", "Review")]


def test_an_edit_or_an_escalation_reaches_only_those_who_had_not_heard(acme, smtp, clock):
    teams = {"bo": "finance", "cy": "legal", "ana": "leads"}
    acme.apply(
        members=[{"email": f"{who}@example.com", "roles": ["reviewer"], "teams": [its]} for who, its in teams.items()],
        rules=[
            FINANCE | {"editable": True, "escalate_to": "leads", "escalate_seconds": 100},
            {"name": "large", "when": "args.amount > 500", "level": "review", "team": "legal", "editable": True},
        ],
    )
    request = acme.agent.ask("refund", {"amount": 1})
    assert delivered(smtp) == [("bo", "Review")]
    acme.bo.edit(request, {"amount": 900})
    assert delivered(smtp) == [("cy", "Review")]
    clock.advance(101)
    sweeps.run_pass()
    assert delivered(smtp) == [("ana", "Escalated")]


@pytest.mark.once
def test_a_burst_of_200_is_at_most_five_emails_a_person_and_a_lone_request_still_goes_at_once(acme, smtp, clock):
    acme.apply(max_pending_per_run=200, review_seconds=3600)
    run, urls = acme.agent.open_run(), set()
    for number in range(200):
        urls.add(acme.agent.submit(run, "refund", {"order": number})["url"])
        if number % 10 == 0:
            deliver_due()
            clock.advance(3)
    for seconds in (3, 20, 2700, 60, 60):  # the last of the burst, and then its reminders
        clock.advance(seconds)
        deliver_due()
    bos = [part(each, "plain") for each in smtp.messages if each["To"] == "bo@example.com"]
    assert len(bos) <= 5
    for bodies in (bos[:-1], bos[-1:]):
        assert set(re.findall(r"http://\S+/requests/\S+", "".join(bodies))) == urls
    smtp.messages.clear()
    acme.agent.ask("refund", {"order": "lone"})
    assert delivered(smtp) == [("bo", "Review"), ("cy", "Review")]


@pytest.mark.once
def test_mail_goes_out_once_its_server_is_back(acme, smtp, clock):
    smtp.stop()
    request = acme.agent.ask()
    deliver_due()
    assert "failed, and will be tried again" in text_of(Admin(acme, "bo").get(f"/requests/{request['id']}/"))
    smtp.start()
    assert delivered(smtp) == []
    clock.advance(3)
    assert delivered(smtp) == [("bo", "Review"), ("cy", "Review")]


def test_a_refused_address_is_loud_holds_up_nobody_and_an_admin_can_retry_it(acme, smtp, clock):
    smtp.refused.add("bo@example.com")
    request, ana = acme.agent.ask(), Admin(acme, "ana")
    assert delivered(smtp) == [("cy", "Review")]
    clock.advance(60)
    assert delivered(smtp) == []
    for page in (f"/requests/{request['id']}/", "/admin/", address(Channel), address(Delivery) + "?state=failing"):
        assert "550 No such mailbox" in text_of(ana.get(page)), page
    (failure,) = (each["data"] for each in acme.events(request) if each["event"] == "delivery.failed")
    assert (failure["recipient"], failure["final"], failure["attempts"]) == ("bo@example.com", True, 1)

    smtp.refused.clear()
    ana.post(address(Delivery), action="retry", _selected_action=[str(each.pk) for each in Delivery.objects.all()])
    assert delivered(smtp) == [("bo", "Review")]
    assert acme.event_names(request).count("delivery.retried") == 1
    assert "550" not in text_of(ana.get(address(Channel)))


@pytest.mark.once
def test_an_admins_test_goes_to_them_alone_and_fails_clearly_with_no_mail_server(acme, smtp, settings):
    ad, asked = Admin(acme, "ad"), {"action": "send_test", "_selected_action": Channel.objects.get().pk}
    ad.post(address(Channel), **asked)
    assert delivered(smtp) == [("ad", "A")]
    settings.EMAIL_HOST = ""
    results = ad.post(address(Channel), **asked).url.raw_path.decode()
    assert delivered(smtp) == []
    assert "Set SECONDKEY_EMAIL_URL" in text_of(ad.get(results))


@pytest.mark.once
def test_a_notice_marks_an_observed_runner(acme, smtp):
    runner = {"name": "agent", "tools": ["*"], "observe": True}
    acme.apply(runners=[runner], rules=[{"name": "lookups", "level": "notify"}])
    acme.agent.ask("lookup")
    deliver_due()
    assert smtp.messages[0]["Subject"] == "[acme] Notice: policy let agent (observed) run lookup"
