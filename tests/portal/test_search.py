"""Finding calls in the history, and events in the audit log."""

import csv
import html
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from secondkey.portal.audit import log
from tests.portal import scene
from tests.portal.test_lists import listed
from tests.support.accessibility import assert_usable
from tests.support.audit import write
from tests.support.gate import rule, running
from tests.support.portal import Visitor, sign_in


def sentences(answer):
    return [html.unescape(each) for each in re.findall(r'class="sentence"[^>]*>(.*?)</bdi>', answer.text)]


def test_history_finds_earlier_versions_every_reason_every_person_and_phrases(acme):
    acme.apply(rules=[rule(quorum=2, editable=True)])
    call = acme.bo.approve(acme.agent.ask(arguments={"city": "San Jose", "amount": 9041}), reason="Before the edit")
    call = acme.ana.edit(acme.ana.edit(call, {"city": "Oslo"}), {"city": "Lima", "urgent": True})
    acme.cy.approve(acme.bo.approve(call, reason="Checked the  ledger"), reason="Agreed")
    other = acme.agent.ask(arguments={"city": "Jose, San", "note": "it's Zoe\u0308"})
    viewer = Visitor(acme, "vi")
    for_call = ["Oslo", '"amount 9041"', "ana@", "'before the edit'", "“checked the ledger” lima", '"San Jose"']
    expected = dict.fromkeys([*for_call, '"urgent true"', '"oslo', call.run], (call,))
    expected |= {"San Jose": (other, call), "it's zoë": (other,), '"Oslo Lima"': (), '""': (other, call)}
    for query, found in expected.items():
        assert listed(viewer.get("/history/", params={"q": query})) == [each.id for each in found], query


@pytest.mark.once
def test_history_finds_no_masked_value_in_an_earlier_version_or_a_reason(acme):
    acme.apply(rules=[rule(quorum=2, editable=True)])
    run = acme.agent.open_run(title=scene.TOKEN)
    call = acme.agent.submit(run, "refund", {"password": "hunter2hunter2", "card": "plum-one", "city": "Oslo"})
    call = acme.bo.approve(call, reason=f"I tried {scene.TOKEN}")
    acme.ana.edit(acme.ana.edit(call, {"card": "plum-two"}), {"amount": 1})
    viewer = Visitor(acme, "vi")

    def found(*queries):
        return [each for each in queries if listed(viewer.get("/history/", params={"q": each}))]

    assert found("hunter2", scene.TOKEN[:12], "tried", "plum-one", "plum-two") == ["tried", "plum-one", "plum-two"]
    acme.apply(tools=[{"name": "refund", "secrets": ["card"]}])
    assert found("plum", "oslo") == ["oslo"]


def test_history_filters_by_tool_by_day_and_by_whether_an_approved_call_ran(acme, clock):
    ran = acme.agent.receipt(running(acme, None, "mail"))
    clock.advance(3 * 86_400)
    unrun, waiting = acme.bo.approve(acme.agent.ask()), acme.agent.ask("deploy")
    viewer, zone = Visitor(acme, "vi"), "Pacific/Kiritimati"
    viewer.http.cookies["secondkey_zone"] = zone
    day = datetime.fromisoformat(ran.created_at).astimezone(ZoneInfo(zone)).date()
    assert '<option value="approved">Approved, not run yet' in viewer.get("/history/").text
    for query, found in {
        "status=approved": [unrun],
        "status=was_approved": [unrun, ran],
        "tool=Mail": [ran],
        f"from={day}&to={day}": [ran],
        f"from={day + timedelta(1)}": [waiting, unrun],
        f"to={day - timedelta(1)}": [],
    }.items():
        assert listed(viewer.get(f"/history/?{query}")) == [each.id for each in found], query
    refused = viewer.get("/history/?q=kept&from=2030-01-02&to=2030-01-01")
    assert (refused.status_code, 'value="kept"' in refused.text, "is earlier than" in refused.text) == (400, True, True)
    viewer.http.cookies["secondkey_zone"] = "Mars/Olympus"
    assert "Days are in UTC" in viewer.get("/history/").text


def test_each_line_of_the_audit_list_is_found_by_its_own_words(acme):
    acme.apply(rules=[rule(quorum=2), rule("free", "allow", ["lookup"])])
    acme.cy.approve(acme.bo.approve(acme.agent.ask(), reason='Straße "12"'))
    lost = acme.agent.receipt(running(acme, None, "lookup"), "unknown")
    acme.bo.act(lost, "reconcile", outcome="failed", note="No trace")
    auditor = Visitor(acme, "au")
    shown = sentences(auditor.get("/audit/"))
    one_of_each_kind = {re.sub(r"\S+@\S+| \S+$", "", each): each for each in shown}
    assert len(one_of_each_kind) > 12
    for line in one_of_each_kind.values():
        assert line in sentences(auditor.get("/audit/", params={"q": line})), line
    for query, count in {
        '"voted to approve"': 2,
        '"approve to voted"': 0,
        "STRASSE": 1,
        '"tool":"lookup" said': 1,
    }.items():
        assert len(sentences(auditor.get("/audit/", params={"q": query}))) == count, query
        assert len(auditor.get("/audit/selection.csv", params={"q": query}).text.splitlines()) == count + 1, query


@pytest.mark.once
def test_a_long_search_of_the_audit_log_goes_on_where_it_stopped(acme, monkeypatch):
    for name, value in {"PAGE_SIZE": 2, "SEARCHED_BATCHES": 2, "BATCH_SIZE": 2}.items():
        monkeypatch.setattr(log, name, value)
    for n in range(6):
        write(acme.workspace.id, reason=f"red fox {n}")
        write(acme.workspace.id, 1 + n * 2, reason="fox red")
    auditor, found, onward = Visitor(acme, "au"), [], ['?q="red fox"']
    while onward:
        answer = auditor.get(f"/audit/{html.unescape(onward[0])}")
        found += [each[-2] for each in sentences(answer)]
        onward = re.findall(r'href="([^"]+)">Older', answer.text)
    assert found == list("543210")


@pytest.mark.once
def test_an_export_is_of_the_days_on_the_screen_in_the_readers_zone(acme, new_page):
    for hour in (10, 11, 34, 35):  # Auckland's 15 January 2020 begins at 11:00 UTC on the 14th
        write(acme.workspace.id, at=datetime(2020, 1, 14, tzinfo=UTC) + timedelta(hours=hour), reason=str(hour))
    acme.bo.act(acme.agent.receipt(running(acme), "unknown"), "reconcile", outcome="failed", note="Not paid.")
    page = sign_in(new_page(timezone_id="Pacific/Auckland"), acme, "au", f"{acme.url}/audit/?from=2040-01-01")
    expect(page.get_by_label("Time zone")).to_have_value("Pacific/Auckland")
    for label in ("First day", "Last day"):
        page.get_by_label(label).fill("2020-01-15")
    with page.expect_download() as started:
        page.get_by_role("button", name="CSV").click()
    rows = csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines())
    assert [row["at"] for row in rows] == ["2020-01-14T11:00:00Z", "2020-01-15T10:00:00Z"]
    for path in ("/insights/", "/history/"):
        page.goto(acme.url + path)
        expect(page.locator("main")).to_contain_text("Pacific/Auckland")
    assert_usable(page)


@pytest.mark.once
def test_history_finds_nested_arguments_as_its_rows_spell_them(acme):
    acme.apply(rules=[rule(editable=True)])
    call = acme.agent.ask(arguments={"fields": {"tier": "gold", "password": "hunter2hunter2"}, "to": ["a", "b"]})
    acme.bo.edit(call, {"fields": {"tier": "Zoë"}})
    viewer = Visitor(acme, "vi")
    expected = {'"tier": "gold"': 1, '{"tier": "zoë"}': 1, '["a", "b"]': 1, '"tier": "tin"': 0, '"password": "hun"': 0}
    assert {each: len(listed(viewer.get("/history/", params={"q": each}))) for each in expected} == expected
