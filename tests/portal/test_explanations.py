"""What a request's page says was understood of the arguments whose format a tool declares."""

import html
import re
from importlib.resources import files

import pytest
import yaml

from tests.portal.scene import TOKEN
from tests.support.gate import rule
from tests.support.portal import Html, Visitor
from workspaces.file.nodes import FileError

pytestmark = pytest.mark.once

READS = rule("reads", "allow", ["Bash"], when="shell(args.command).read_only")
REST = rule("rest", tools=["Bash"], otherwise=True, editable=True)
PUSHES = rule("pushes", tools=["Bash"], when="shell(args.command).runs('git push')", editable=True)


@pytest.fixture
def acme_keys():
    return {
        "tools": [
            {"name": "Bash", "formats": {"command": "shell"}},
            {"name": "query", "formats": {"sql": "sql:postgres"}},
            {"name": "send", "formats": {"to": "emails", "cc": "emails", "links.*": "url", "file": "path"}},
        ],
        "rules": [
            READS,
            REST,
            PUSHES,
            rule("selects", "allow", ["query"], when="sql(args.sql, 'postgres').read_only"),
            rule("drops", "deny", ["query"], when="'drop' in sql(args.sql, 'postgres').statements"),
            rule("inside", "allow", ["send"], when="emails([args.to, args.cc]).all(r, r.domain == 'example.com')"),
        ],
    }


@pytest.fixture
def explained(acme, monkeypatch):
    """Gives the words of a request's explanation: first its heading and remarks, then each part."""
    monkeypatch.setattr("approvals.queries.explanations.MOST_SECONDS", 600)  # or a busy machine would cut one short
    bo = Visitor(acme, "bo")

    def explained(request):
        page = bo.get(request.url)
        assert page.status_code == 200
        section = re.search(r'<section id="explanation".*?</section>', page.text, re.DOTALL)
        pieces = re.split(r"(?=<li)", section[0]) if section else []
        return [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", each)).split()) for each in pieces]

    return explained


def bash(api, command):
    return api.ask("Bash", {"command": command}, scope={"cwd": "/app"})


def test_each_command_shows_what_it_reads_writes_and_runs_and_the_one_that_needed_review_is_marked(acme, explained):
    _, cat, sort, push, unknown = explained(bash(acme.agent, "cat a.txt | sort -o ../b; sudo git push && frob"))
    assert cat == "command cat a.txt Read-only Reads /app/a.txt"
    assert all(words in sort for words in ("Needs review if sent alone: rest", "Not read-only", "Writes /b"))
    assert all(words in push for words in ("Needs review: pushes", "Uses the network", "Runs git push"))
    assert "Not understood" in unknown
    assert "Not understood" in explained(bash(acme.agent, "echo 'open"))[1]
    assert explained(bash(acme.agent, "ls"))[1].startswith("command ls Read-only")


def test_under_the_coding_starter_only_the_command_that_a_rule_holds_is_marked(acme, explained):
    starter = yaml.safe_load((files("workspaces.starters") / "coding.yaml").read_text())
    acme.apply(rules=starter["rules"])
    scope = {"cwd": "/app", "project": "/app", "leads_to": "/app/a.py"}
    marked = {
        "ls *.py; touch b": "touch b",
        "cd src && cat .env": "cat .env",
        "cd src && ls; cat .env": "cat .env",
        "cd src; ls | head; cat ../../x": "cat ../../x",
        "pwd; python <<'END'\nprint(1)\nEND": "python",
    }
    for line, command in marked.items():
        parts = explained(acme.agent.ask("Bash", {"command": line}, scope=scope))
        [held] = [each for each in parts if "Needs review" in each]
        assert held.startswith(f"command {command}")
        assert "if sent alone" not in held
        assert "`" not in held


def test_each_statement_shows_its_tables_and_a_missing_where(acme, explained):
    text = "SELECT * FROM orders JOIN users USING (id); DELETE FROM shop.orders; DELETE FROM users WHERE id = 1"
    _, select, everything, one = explained(acme.agent.ask("query", {"sql": text}))
    assert select.endswith("Read-only Does SELECT Tables orders users")
    assert all(words in everything for words in ("no rule allows it", "DELETE with no WHERE", "Tables shop.orders"))
    assert ("Needs review" in one, "no WHERE" in one) == (True, False)
    _, select, drop = explained(acme.agent.ask("query", {"sql": "SELECT 1; DROP TABLE users"}))
    assert ("Denied" in select, "Denied: drops" in drop) == (False, True)
    assert "Not understood" in explained(acme.agent.ask("query", {"sql": "EXPLAIN ANALYZE DELETE ("}))[1]


def test_each_recipient_host_and_path_is_shown_and_only_the_outsider_is_marked(acme, explained):
    arguments = {
        "to": "Ana <ana@example.com>, eve@Example.org",
        "cc": ["bo@example.com", None],
        "links": ["https://example.com@bücher.example:8443/a", "https://example.com\\@example.org/"],
        "file": "../x/./y",
    }
    _, ana, eve, bo, link, doubtful, file = explained(acme.agent.ask("send", arguments, scope={"cwd": "/app/src"}))
    assert (ana, bo) == ("to ana@example.com Domain example.com", "cc bo@example.com Domain example.com")
    assert eve.endswith("Needs review: no rule allows it Domain example.org")
    assert link.endswith("International host name Host xn--bcher-kva.example Port 8443")
    assert ("Not understood" in doubtful, "Needs review" in link + doubtful + file) == (True, False)
    assert file.endswith("Goes up a folder Leads to /app/x/y")


def test_an_argument_of_another_type_is_not_understood_and_a_missing_one_is_left_out(acme, explained):
    for value in (7, True, ["ls"], {"a": "ls"}):
        assert explained(bash(acme.agent, value))[1] == "command Not understood It is not text."
    assert explained(bash(acme.agent, None)) == explained(acme.agent.ask("Bash", {})) == []
    assert explained(acme.agent.ask("refund", {"command": "ls"})) == []
    assert len(explained(acme.agent.ask("send", {"to": [[{"a": 1}], "x"], "cc": "", "links": {"k": 5}}))) > 3


def test_it_shows_no_masked_value_and_the_runners_text_stays_text(acme, explained):
    acme.apply(tools=[{"name": "Bash", "formats": {"command": "shell", "hidden": "url"}, "secrets": ["hidden"]}])
    arguments = {"command": f"cat '/x/{TOKEN}' '<img src=x>\u202e' > p\u0430ypal", "hidden": "https://private.example/"}
    asked = acme.agent.ask("Bash", arguments, scope={"cwd": "/app"})
    page = Visitor(acme, "bo").get(asked.url)
    assert not any(each in page.text.lower() for each in (TOKEN[4:10].lower(), "private.example", "\u202e"))
    assert "x" not in Html(page).values("src")
    _, command, hidden = explained(asked)
    assert re.search(r"Reads /x/ ⟦masked.*/app/<img src=x> ⟨U\+202E⟩ Writes /app/ p\u0430ypal", command)
    assert hidden == "hidden Masked It is masked, so it is not explained."


def test_marks_follow_an_edit_and_an_observed_runner_but_not_rules_that_have_changed(acme, explained):
    edited = acme.bo.edit(bash(acme.agent, "git push"), {"command": "ls; touch a"})
    assert ["Needs review: rest" in each for each in explained(edited)] == [False, False, True]

    acme.apply(runners=[{"name": "agent", "tools": ["*"]}, {"name": "other", "tools": ["*"], "observe": True}])
    watched = bash(acme.other, "ls; touch a")
    assert ["Would need review: rest" in each for each in explained(watched)] == [False, False, True]

    acme.apply(rules=[READS, REST | {"name": "renamed"}])
    heading, *parts = explained(watched)
    assert ("The rules have changed" in heading, "review" in "".join(parts)) == (True, False)


def test_a_long_line_leads_with_the_parts_that_need_a_look_and_says_what_it_leaves_out(acme, explained):
    heading, *parts = explained(bash(acme.agent, "ls; " * 20 + "rm x"))
    assert "These 12 of 21 parts most need a look." in heading
    assert (len(parts), "rm x Needs review: rest" in parts[11]) == (12 + 21, True)
    heading, *parts = explained(bash(acme.agent, "ls; " * 300 + "rm x"))
    assert ("too large to ask the rules" in heading, "The rest is not explained." in parts[-1]) == (True, True)
    assert "This call is not explained." in explained(bash(acme.agent, "rm " + "x" * 200_000))[0]


def test_an_unknown_format_is_refused(acme):
    for name, cause in (("bash", "is not a format"), ("sql", "is not a format"), ("sql:postgress", "postgress")):
        with pytest.raises(FileError, match=cause):
            acme.apply(tools=[{"name": "Bash", "formats": {"command": name}}])
