"""`secondkey init --starter`, and the starters other than the coding one."""

import re

import pytest

from core.errors import InvalidRequest
from secondkey.cli import init
from secondkey.cli.parser import build_parser
from tests.client.programs import EXAMPLES
from tests.support.api import Api
from workspaces import starters
from workspaces.models import User, Workspace

pytestmark = pytest.mark.once

LINKS = {"coding": "coding-agent", "support": "support-agent", "files": "filesystem"}


def run(*flags):
    init.init(build_parser().parse_args(["init", "--email", "op@example.com", *flags]))


@pytest.fixture
def agent_of(server_url, capsys):
    def start(name, *flags):
        run("--starter", name, *flags)
        return Api(server_url, re.search(r"SECONDKEY_TOKEN=(\S+)", capsys.readouterr().out)[1])

    return start


@pytest.mark.parametrize("name", LINKS)
def test_the_example_file_is_the_starter_that_ships(name):
    assert (EXAMPLES / "workspaces" / f"{LINKS[name]}.yaml").read_text() == starters.path(name).read_text()


def test_a_starter_takes_the_operators_names_and_a_repeat_keeps_their_changes(agent_of):
    agent = agent_of("coding", "--workspace", "mine", "--runner", "claude")
    assert [agent.ask("Bash", {"command": each}).status for each in ("ls", "rm x")] == ["approved", "pending"]
    workspace = Workspace.objects.get()
    assert [str(each) for each in (workspace, workspace.runners.get(), User.objects.get())] == [
        "mine",
        "claude",
        "op@example.com",
    ]
    workspace.rules.filter(name="bookkeeping").update(level="review")
    run("--starter", "coding", "--workspace", "mine", "--runner", "claude")
    assert workspace.rules.get(name="bookkeeping").level == "review"


def test_a_starter_never_replaces_a_workspaces_own_policy_and_a_bad_name_makes_nothing(acme):
    before = acme.events()
    with pytest.raises(InvalidRequest, match="has a policy of its own"):
        run("--starter", "files", "--workspace", "acme")
    with pytest.raises(InvalidRequest, match="--runner"):
        run("--starter", "files", "--runner", "a/b")
    assert (acme.events(), Workspace.objects.filter(name="files").exists()) == (before, False)


def test_small_refunds_are_capped_for_each_order_each_run_and_each_day(agent_of):
    agent = agent_of("support")
    assert Workspace.objects.get().members.get().teams == ["finance"]

    def paid(orders, run=None):
        asked = [agent.submit(run or agent.open_run(), "refund", {"order": each, "amount": 49.99}) for each in orders]
        for each in asked:
            if each.status == "pending":
                agent.act(each, "cancel")
        return [each.status for each in asked].count("approved")

    assert (paid("AAA"), paid("BCDEF", agent.open_run()), paid("GHIJKL")) == (2, 4, 4)


def test_mail_goes_by_itself_only_if_every_recipient_is_a_colleague_and_a_runaway_is_stopped(agent_of):
    agent, colleague = agent_of("support"), "ops@your-company.example"
    run = agent.open_run()

    def send(**fields):
        return agent.submit(run, "send_email", {"to": colleague, "subject": "Late", "body": "A-1", **fields}).status

    assert send(cc=[f"Ops <{colleague}>"], bcc=None) == "approved"
    assert [send(**{field: [colleague, "a@example.org"]}) for field in ("to", "cc", "bcc", "reply_to")] == [
        "pending"
    ] * 4
    assert [send(to=each) for each in ([], f"{colleague}.org", f"{colleague}\nBcc: a@example.org")] == ["pending"] * 3
    assert [send(subject="a\nBcc: a@example.org"), send(recipients="a@example.org")] == ["denied"] * 2
    assert [send(body=str(number)) for number in range(13)] == ["approved"] * 12 + ["denied"]


def test_the_files_and_database_starters_let_only_plain_reads_through(agent_of):
    files, database = agent_of("files"), agent_of("database")
    reads = [files.ask("read_text_file", {"path": path}).status for path in ("/a/plan.md", "/a/.git/config")]
    assert reads == ["approved", "pending"]
    queries = ["SELECT 1 FROM orders", "SELECT * FROM pg_shadow", "SELECT 1 FROM orders FOR UPDATE", "VACUUM", "SELEC"]
    assert [database.ask("query", {"sql": each}).status for each in queries] == ["approved"] + ["pending"] * 4
