import re
import subprocess

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from tests.support.accessibility import assert_fits, violations
from tests.support.audit import write
from tests.support.gate import rule
from tests.support.installation import BIN
from tests.support.portal import Visitor, sign_in

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_pages_are_for_the_workspaces_auditors_alone(acme, globex):
    request, auditor = acme.agent.ask(), Visitor(acme, "au")
    of_log = ["/audit/", "/audit/selection.csv", "/audit/selection.jsonl", "/audit/export/"]
    of_log += re.findall(r'href="(/audit/export/[^"?]+)', auditor.get("/audit/export/").text)
    of_call = [f"/requests/{request.id}/evidence/", f"/requests/{request.id}/evidence.json"]
    admin, foreigner, stranger = Visitor(acme, "ana"), Visitor(globex, "gil"), Visitor(acme)
    assert len(of_log) == 7
    for path in of_log + of_call:
        answers = [each.get(path, params={"workspace": "acme"}) for each in (auditor, admin, foreigner)]
        assert [each.status_code for each in answers] == [200, 403, 404], path
        assert stranger.get(path).url.path == "/accounts/login/"
    assert request.id not in foreigner.get("/audit/").text
    for link in ('href="/audit/"', f'href="{of_call[0]}"'):
        assert [link in each.get(f"/requests/{request.id}/").text for each in (auditor, admin)] == [True, False]
    for path, status in [
        ("/audit/?from=soon", 400),
        ("/audit/?before=" + "9" * 30, 400),
        ("/audit/selection.csv?run=1", 400),
        (f"/audit/export/{10**30}/events.jsonl", 400),
        (f"/audit/export/{10**30}/checkpoint.txt", 404),
    ]:
        assert auditor.get(path).status_code == status


def test_paging_shows_each_event_once(acme):
    auditor = Visitor(acme, "au")
    for n in range(60):
        write(acme.workspace.id, reason=f"number {n}")
    first = auditor.get("/audit/?event=test.written").text
    second = auditor.get("/audit/" + re.search(r'href="([^"]+)">Older', first)[1].replace("&amp;", "&")).text
    assert re.findall(r"“number (\d+)”", first + second) == [str(n) for n in reversed(range(60))]
    assert ">Older" not in second


@pytest.mark.once
def test_the_pages_make_as_many_queries_for_much_as_for_little(acme):
    acme.apply(rules=[rule(editable=True)])
    request, client = acme.agent.ask(), Client(SERVER_NAME="127.0.0.1")
    client.cookies["secondkey_session"] = Visitor(acme, "au").http.cookies["secondkey_session"]

    def counts():
        for path in ("/audit/", "/audit/export/", f"/requests/{request.id}/evidence/"):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(path).status_code == 200
            yield len(queries)

    list(counts())
    write(acme.workspace.id)
    little = list(counts())
    for amount in range(4):
        request = acme.bo.edit(request, {"amount": amount})
    write(acme.workspace.id, 60)
    assert list(counts()) == little


@pytest.mark.once
def test_an_auditor_finds_a_call_and_downloads_evidence_and_an_export_that_verify(acme, new_page, tool, tmp_path):
    acme.apply(rules=[rule("large-refunds", when="args.amount > 100", team="finance")])
    request = acme.agent.ask(arguments={"amount": 120, "password": "hunter2hunter2", MARKUP: MARKUP})
    acme.agent.execute(acme.bo.approve(request, reason=MARKUP), tool)
    page, complaints = sign_in(new_page(viewport={"width": 375, "height": 700}), acme, "au"), []
    page.on("console", lambda message: complaints.append(message.text))

    def check_the_page():
        page.wait_for_load_state()
        assert violations(page) == []
        assert_fits(page)
        assert page.locator("main img").count() == 0

    def download(name, role="link"):
        with page.expect_download() as started:
            page.get_by_role(role, name=name, exact=True).last.click()
        assert started.value.suggested_filename.startswith("acme-")
        started.value.save_as(tmp_path / started.value.suggested_filename)
        return tmp_path / started.value.suggested_filename

    def run_the_command_shown():
        program, *arguments = page.get_by_text("secondkey-client verify").inner_text().split()
        return subprocess.run([BIN / program, *arguments], cwd=tmp_path, capture_output=True, text=True, check=True)

    page.get_by_role("link", name="Audit").click()
    page.get_by_label("Search").fill("onerror")
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".sentence")).to_have_text([f"bo@example.com voted to approve: “{MARKUP}”"])
    assert len(download("CSV", "button").read_text().splitlines()) == 2
    page.locator(".sentence").click()
    check_the_page()

    page.get_by_role("link", name="Evidence").click()
    for words in ("Succeeded", "large-refunds: review when args.amount > 100", "from the team finance", "⟦masked"):
        expect(page.locator("main")).to_contain_text(words)
    check_the_page()
    download("Download the file")
    download("Download")
    assert "Verified the evidence" in run_the_command_shown().stdout

    page.get_by_role("link", name="Audit").click()
    page.get_by_role("link", name="Export and verify").click()
    check_the_page()
    for link in ("Events", "Checkpoint", "Keys"):
        download(link)
    assert f"Verified {len(acme.events()) - 1} events" in run_the_command_shown().stdout
    assert complaints == []
