import re
from types import SimpleNamespace

import pytest

from core.errors import InvalidRequest
from secondkey.cli import init
from secondkey.cli.parser import build_parser
from tests.support.accounts import is_signed_in, join
from tests.support.api import Api
from tests.support.portal import Visitor
from workspaces.models import Token, User, Workspace


def run(*flags):
    init.init(build_parser().parse_args(["init", *flags]))


def test_an_operator_gets_from_serve_to_an_approved_call_with_one_command(installation):
    installation.serve()
    assert f"SECONDKEY_PUBLIC_URL={installation.url} secondkey init" in installation.log.read_text()
    printed = installation.run("init", "--email", "op@example.com", SECONDKEY_PUBLIC_URL=installation.url).stdout
    agent = Api(installation.url, re.search(r"SECONDKEY_TOKEN=(\S+)", printed)[1])
    operator = join(installation, re.search(r"\S+/invitations/\S+", printed)[0])
    request = agent.ask()
    assert request["status"] == "pending"
    operator.post(f"/requests/{request['id']}/decide/", decision="approve", digest=request["digest"])
    assert agent.read(request)["status"] == "approved"
    assert operator.get("/admin/").status_code == 200
    assert "not proven" not in operator.get("/accounts/").text
    assert "has no authenticator" in installation.run("reset-totp", "op@example.com").stdout
    link = installation.run("sign-in-link", "op@example.com", SECONDKEY_PUBLIC_URL=installation.url).stdout.strip()
    assert [Visitor(installation).post(link).status_code for _ in range(2)] == [200, 404]
    assert link.split(":")[-1].strip("/") not in installation.log.read_text()


def test_a_repeat_makes_only_what_is_missing(server_url, capsys):
    assert init.first_step()
    for _ in range(2):
        run("--email", "op@example.com")
    first, second = re.findall(r"\S+/invitations/\S+", capsys.readouterr().out)
    server = SimpleNamespace(url=server_url)
    assert not User.objects.get().has_usable_password()
    assert Visitor(server).get(first).status_code == 404
    operator = join(server, second)
    run("--email", "op@example.com")
    assert "/invitations/" not in capsys.readouterr().out
    assert (Token.objects.count(), is_signed_in(operator), init.first_step()) == (1, True, None)


def test_it_adds_no_admin_or_runner_to_a_workspace_that_has_its_own(acme):
    acme.credentials("ana")
    before = acme.events()
    with pytest.raises(InvalidRequest, match="has an admin already"):
        run("--workspace", "acme", "--email", "bo@example.com")
    run("--workspace", "acme", "--email", "ana@example.com", "--runner", "third")
    assert acme.events() == before


@pytest.mark.parametrize("bad", [["--email", "nobody"], ["--email", ""], ["--workspace", "a/b"], ["--runner", ""]])
def test_bad_input_names_its_flag_and_makes_nothing(db, bad):
    with pytest.raises(InvalidRequest, match=bad[0]):
        run("--email", "op@example.com", *bad)
    assert not Workspace.objects.exists()
