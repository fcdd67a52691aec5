import csv
import io
import json
import logging
import re
import subprocess
import threading
from datetime import datetime

import pytest
from django.conf import settings
from django.db import connection

from audit import leaves
from audit.events import Actor
from secondkey.web import downloads
from tests.support.audit import body, export, fetch, write
from tests.support.gate import rule
from tests.support.portal import Visitor
from tests.support.ports import eventually


def table(content, **dialect):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect))


def rows(api, **query):
    header, *lines = table(body(api, "events.csv", **query))
    return [dict(zip(header, line, strict=True)) for line in lines]


def test_filters_choose_events_and_each_export_is_on_the_record(acme, globex):
    denied, other = acme.agent.ask(), acme.agent.ask()
    acme.bo.deny(denied, "Über 100% falsch")
    globex.agent.ask()

    def names(**query):
        return [row["event"] for row in rows(acme.au, **query)]

    assert names() == acme.event_names()[:-1]
    assert names(approval=denied.id) == ["approval.requested", "vote.cast", "approval.denied"]
    assert names(run=other.run) == ["run.opened", "approval.requested"]
    assert names(actor="BO@example.com") == names(q="über 100% FALSCH") == ["vote.cast", "approval.denied"]
    assert names(event="approval.*", actor="agent") == names(event="approval.requested") == ["approval.requested"] * 2
    assert names(q="1%0") == names(q="' OR 1=1") == []
    assert rows(globex.gil, approval=denied.id) == []
    exported = [each for each in acme.events() if each["event"] == "audit.exported"]
    assert [each["actor"]["name"] for each in exported] == ["au@example.com"] * 9
    assert exported[1]["data"] == {"format": "csv", "filters": {"approval": denied.id}}
    assert "FALSCH" not in json.dumps(exported)


def test_a_range_of_days_is_in_the_named_zone_and_includes_its_last_day(acme):
    times = ["2020-03-28T22:59:59Z", "2020-03-28T23:00:00Z", "2020-03-29T21:59:59.999999Z", "2020-03-29T22:00:00Z"]
    for at in times:
        write(acme.workspace.id, at=datetime.fromisoformat(at))

    def between(first, last, **more):
        return [row["at"] for row in rows(acme.au, **{"from": first, "to": last}, **more)]

    assert between("2020-03-29", "2020-03-29") == times[2:]
    assert between("2020-03-29", "2020-03-29", tz="europe/paris") == times[1:3]  # a day of 23 hours
    assert between("2020-03-29T00:00:00+01:00", times[3]) == times[1:]


@pytest.mark.once
def test_a_bad_filter_is_named_and_exports_nothing(acme):
    auditor, before = acme.au, acme.events()
    bad = {
        "from": ["31/01/2030", "2030-02-30", "2030-01-31T12:00", "0001-01-01T00:00:00+01:00"],
        "tz": ["Mars/Olympus", "../UTC"],
        "run": ["7"],
        "actor": ["a\x00", "x" * 300],
        "colour": ["red"],
    }
    asked = [("events.csv", {name: value}) for name, values in bad.items() for value in values]
    asked += [("events.csv", {"to": "2020-01-01", "from": "2020-01-02"})]
    asked += [("events.jsonl", {"size": size}) for size in ("-1", "x", "1", "9" * 30)]
    for path, query in asked:
        answer = fetch(auditor, path, **query)
        assert (answer.status_code, answer.json()["field"]) == (400, next(iter(query)))
    assert acme.events() == before


@pytest.mark.once
def test_no_cell_is_a_formula_or_too_long_whichever_separator_a_spreadsheet_expects(acme):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1", 'a;=1;"=2', 'a",=1', "a\n=1", "Zoë"]
    for text in texts:
        write(acme.workspace.id, by=Actor("runner", text), reason=text)
    write(acme.workspace.id, name="test.long", schema="x" * 50_000)
    content = body(acme.au, "events.csv", event="test.*")
    assert content.startswith(b"\xef\xbb\xbfat,event,")
    for delimiter in ",;\t":
        cells = [cell for line in table(content, delimiter=delimiter) for cell in line]
        assert [cell for cell in cells if re.match(r"\s*[-=+@\uff1d]|[\t\r]", cell)] == []
    assert max(len(cell) for line in table(content) for cell in line) < 32_767
    found = rows(acme.au, event="test.written")
    assert [json.loads(row["data"])["reason"] for row in found] == texts
    assert (found[0]["actor"], found[-1]["actor"]) == ("'=1+1", "Zoë")


def test_downloads_are_limited_hold_no_transaction_and_always_give_their_place_back(acme, monkeypatch):
    monkeypatch.setattr(downloads, "streams", threading.BoundedSemaphore(1))
    auditor, read, seen = acme.au, leaves.of, []

    def meanwhile(*arguments):
        yield next(rest := read(*arguments))
        seen.append((connection.in_atomic_block, fetch(auditor, "events.csv").status_code, acme.agent.ask().http))
        yield from rest

    assert fetch(auditor, "events.jsonl", size=10**6).status_code == 400
    with monkeypatch.context() as patch:
        patch.setattr(leaves, "of", meanwhile)
        assert len(rows(auditor)) > 0
    assert seen == [(False, 503, 201)]
    eventually(lambda: fetch(auditor, "events.csv").status_code == 200)


def test_a_download_stops_when_its_client_has_gone(acme, monkeypatch):
    stopped, done = threading.Event(), threading.Event()

    def endless(*_):
        while not done.is_set():
            yield b"x" * 100_000

    monkeypatch.setattr(leaves, "sealed", endless)
    monkeypatch.setattr(downloads.streams, "release", lambda give=downloads.streams.release: (give(), stopped.set()))
    headers = {"Authorization": f"Bearer {acme.au.token}"}
    try:
        with acme.au._http.stream("GET", f"{acme.url}/api/v1/audit/events.jsonl", headers=headers) as response:
            assert next(response.iter_bytes())
        assert stopped.wait(10)
    finally:
        done.set()


def test_the_command_searches_exports_and_gives_evidence(acme, secondkey, verify, tmp_path):
    request = acme.agent.ask()
    acme.bo.deny(request, "No\x1b[2J way")
    listed = secondkey("audit", "events", "--event", "approval.denied", "--from", "2020-01-01", "--tz", "Asia/Tokyo")
    assert listed.stdout.endswith("  bo@example.com denied the call to refund: “No\\x1b[2J way”\n")
    assert listed.stderr == "Days are in Asia/Tokyo, and the last one is included.\nExported 1 event.\n"
    as_csv = secondkey("audit", "events", "--format", "csv", "--run", request.run).stdout
    assert as_csv.encode() == body(acme.au, "events.csv", run=request.run)

    folder = tmp_path / "new" / "export"
    assert re.fullmatch(r"Exported (\d+) of \1 events.\n", secondkey("audit", "export", folder).stderr)
    names = {"file": "events.jsonl", "checkpoint": "checkpoint.txt", "key": "keys.txt"}
    files = {flag: (folder / name).read_bytes() for flag, name in names.items()}
    assert verify(**files).returncode == 0
    assert "exists. Keep it" in secondkey("audit", "export", folder).stderr
    assert "Cannot write" in secondkey("audit", "export", folder / "keys.txt").stderr
    assert secondkey("audit", "keys").stdout.encode() == files["key"]
    assert secondkey("audit", "checkpoint").stdout.encode() == body(acme.au, "checkpoint")
    assert verify(file=secondkey("audit", "evidence", request.id).stdout.encode(), key=files["key"]).returncode == 0
    assert "no such" in secondkey("audit", "evidence", request.run).stderr


def dump(request):
    if connection.vendor == "sqlite":
        return "\n".join(connection.connection.iterdump()).encode()
    postgres = request.getfixturevalue("postgres")
    return subprocess.run([postgres.bin / "pg_dump", postgres.url()], check=True, capture_output=True).stdout


def test_a_planted_secret_is_in_no_export_log_line_or_database_dump(acme, secondkey, caplog, request):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "httpx2")  # this test's own client
    secret, visible = "ghp_" + "Planted4Secret" * 3, "only-in-the-preview"
    acme.apply(
        rules=[rule("broken", when="int(args.password) > 1", editable=True), rule(editable=True)],
        tools=[{"name": "strict", "schema": {"properties": {"password": {"type": "integer"}}}}],
        channels=[{"name": "ops", "kind": "telegram", "chat_id": 1, "token_env": "TOKEN"}],
        environ={"TOKEN": f"123456789:{secret}"},
    )
    arguments = {"password": secret, "url": f"https://me:{secret}@example.com", "note": visible}
    asked = acme.agent.ask(arguments=arguments, prompt=f"Use {secret}", preconditions={"key": secret})
    edited = acme.bo.edit(asked, arguments | {"amount": 1})
    assert edited.edited
    done = acme.agent.execute(acme.bo.approve(edited), lambda **_: {"echo": secret}, preconditions={"key": secret})
    assert done.result == {"echo": secret}
    written = acme.agent.ask("write", {}, changes=[{"path": ".env", "before": None, "after": f"TOKEN={secret}"}])
    refused = acme.agent.ask("strict", arguments)
    assert refused.code == "invalid_arguments"

    visitor, calls = Visitor(acme, "au"), [asked, written, refused]
    evidence = [body(acme.au, f"evidence/{each.id}") for each in calls]
    evidence += [visitor.get(f"/requests/{each.id}/evidence/").content for each in calls]
    assert visible.encode() in evidence[0]
    assert visible.encode() in evidence[3]
    elsewhere = [
        body(acme.au, "events.csv", q=secret),
        body(acme.au, "events.csv"),
        *export(acme.au).values(),
        visitor.get("/audit/").content,
        secondkey("audit", "events").stdout.encode(),
        secondkey("export").stdout.encode(),
        caplog.text.encode(),
        dump(request),
    ]
    assert b"call.edited".hex() in elsewhere[-1].decode().lower()  # a dump spells bytes in hex
    in_keys = [path.read_text().strip() for path in settings.DATA_DIR.glob("*.key")]
    for place, planted in [(evidence, [secret]), (elsewhere, [secret, visible, acme.agent.token, *in_keys])]:
        for content in place:
            text = content.decode().lower()
            assert [each for each in planted if each.lower() in text or each.encode().hex() in text] == []
