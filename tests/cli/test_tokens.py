import re
import uuid

import pytest

from tests.support.api import Api
from tests.support.personal import DEE, KEYS

CREATE = ("token", "create", "--workspace", "acme")


def listed(secondkey, *flags):
    header, *rows = (re.split(r"  +", line) for line in secondkey("token", "list", *flags).stdout.splitlines())
    return [dict(zip(header, row, strict=False)) for row in rows]


def test_a_token_is_printed_alone_works_and_is_never_shown_again(secondkey, acme):
    created = secondkey(*CREATE, "--runner", "agent", "--name", "laptop")
    assert (created.returncode, created.stderr) == (0, "")
    assert re.fullmatch(r"secondkey_[\w-]+\n", created.stdout)
    assert Api(acme.url, created.stdout.strip()).open_run().http == 201

    [row] = listed(secondkey)
    assert (row["WORKSPACE"], row["HOLDER"], row["STATE"], row["NAME"]) == ("acme", "agent", "active", "laptop")
    assert (row["EXPIRES"], row["LAST USED"] != "never") == ("never", True)
    assert created.stdout.strip() not in f"{row} {acme.events()}"


def test_a_persons_token_acts_as_them_whatever_the_case_of_the_address(secondkey, acme):
    bo = Api(acme.url, secondkey(*CREATE, "--user", "Bo@Example.com").stdout.strip())
    assert bo.approve(acme.agent.ask()).decision["by"] == ["bo@example.com"]


def test_a_revoked_token_stops_at_once_and_revoking_again_changes_nothing(secondkey, acme):
    agent = acme.agent
    [row] = listed(secondkey)
    assert [secondkey("token", "revoke", row["ID"]).returncode for _ in range(2)] == [0, 0]
    assert agent.open_run().problem == (401, "unauthenticated")
    assert listed(secondkey)[0]["STATE"] == "revoked"
    assert acme.event_names().count("token.revoked") == 1


def test_a_token_expires_after_its_days(secondkey, acme, clock):
    agent = Api(acme.url, secondkey(*CREATE, "--runner", "agent", "--days", 2).stdout.strip())
    clock.advance(86400)
    assert agent.open_run().http == 201
    clock.advance(86400)
    assert agent.open_run().http == 401
    assert listed(secondkey)[0]["STATE"] == "expired"


def test_the_workspace_flag_keeps_list_and_revoke_to_that_workspace(secondkey, acme, globex):
    ours, _ = acme.agent, globex.gil
    [row] = listed(secondkey, "--workspace", "acme")
    assert len(listed(secondkey)) == 2
    for other in ("globex", ""):
        assert secondkey("token", "revoke", row["ID"], "--workspace", other).returncode == 1
    assert ours.open_run().http == 201


def test_a_tokens_name_cannot_steer_the_terminal(secondkey, acme):
    secondkey(*CREATE, "--runner", "agent", "--name", "a\x1b[2J\nb\u202e")
    assert listed(secondkey)[0]["NAME"] == r"a\x1b[2J b\u202e"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["create", "--workspace", "acne", "--runner", "agent"], 1, "no workspace 'acne'. There are: acme."),
        (["create", "--workspace", "\udcff", "--runner", "agent"], 1, "no workspace"),
        (["create", "--workspace", "acme", "--runner", "agnet"], 1, "no runner 'agnet'"),
        (["create", "--workspace", "acme", "--user", "no@example.com"], 1, "no member 'no@example.com'"),
        (["create", "--workspace", "acme"], 2, "--runner --user"),
        (["create", "--workspace", "acme", "--runner", "agent", "--user", "bo@example.com"], 2, "not allowed"),
        (["create", "--workspace", "acme", "--runner", "agent", "--days", "0"], 2, "from 1 to 3650"),
        (["revoke", uuid.UUID(int=1)], 1, "There is no token"),
        (["revoke", "seven"], 2, "argument ID"),
    ],
)
def test_a_mistake_is_named_and_makes_no_token(secondkey, acme, arguments, code, words):
    refused = secondkey("token", *arguments)
    assert (refused.returncode, refused.stdout) == (code, "")
    assert words in refused.stderr
    assert listed(secondkey) == []


def test_a_personal_runner_token_is_made_only_for_someone_who_may_log_in(secondkey, acme):
    acme.apply(**KEYS)
    created = secondkey(*CREATE, "--runner", "coding", "--for", DEE.upper())
    assert Api(acme.url, created.stdout.strip()).open_run().person == DEE
    assert [row["HOLDER"] for row in listed(secondkey)] == [f"coding for {DEE}"]
    for flags, problem in [
        (("--runner", "coding", "--for", "bo@example.com"), "for the team eng"),
        (("--user", DEE, "--for", DEE), "goes with --runner"),
    ]:
        refused = secondkey(*CREATE, *flags)
        assert (refused.returncode, refused.stdout, problem in refused.stderr) == (1, "", True)
