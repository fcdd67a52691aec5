import getpass
import io
import sys

import pytest

from core.errors import InvalidRequest
from secondkey.cli.password import ask_for_password
from tests.support.accounts import invite, join, new_token
from tests.support.workspace import MEMBERS


@pytest.mark.once
@pytest.mark.parametrize("ending", [b"", b"\n", b"\r\n"])
def test_a_password_comes_from_standard_input_with_its_spaces(secondkey, acme, ending):
    done = secondkey("password", "Bo@example.com", input=" pässword two ".encode() + ending)
    assert (done.returncode, done.stdout) == (0, "The password of bo@example.com is set.\n")
    assert acme.member("bo").user.check_password(" pässword two ")
    assert acme.event_names()[-1] == "password.set"


@pytest.mark.once
@pytest.mark.parametrize(
    ("given", "words"),
    [(b"", "none was given"), (b"x7!\n", "too short"), (b"password\n", "too common"), (b"\xff" * 12, "not valid text")],
)
def test_a_bad_password_is_refused_and_the_old_one_stays(secondkey, acme, given, words):
    email, old = acme.credentials("bo")
    refused = secondkey("password", email, input=given)
    assert refused.returncode == 1
    assert words in refused.stderr
    assert acme.member("bo").user.check_password(old)


@pytest.mark.parametrize("email", ["nobody@example.com", "bo@example.com"])
def test_only_a_current_member_gets_a_password(secondkey, acme, email):
    acme.apply(members=MEMBERS[:1])
    refused = secondkey("password", email, input=b"a long enough one\n")
    assert refused.returncode == 1
    assert f"'{email}' is not a member" in refused.stderr


@pytest.fixture
def typing(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def type_in(*entries):
        left = list(entries)

        def prompt(*_):
            if not left:
                raise EOFError
            return left.pop(0)

        monkeypatch.setattr(sys, "stdin", Terminal())
        monkeypatch.setattr(getpass, "getpass", prompt)
        return ask_for_password()

    return type_in


def test_at_a_terminal_the_password_must_be_typed_twice(typing):
    assert typing("the same", "the same") == "the same"
    with pytest.raises(InvalidRequest, match="differ"):
        typing("the same", "the sane")
    with pytest.raises(InvalidRequest, match="none was given"):
        typing("and then Ctrl-D")


@pytest.mark.once
def test_the_operator_is_told_first_that_an_invited_persons_tokens_will_be_revoked(secondkey, acme):
    new_token(join(acme, invite(acme)))
    assert "revokes their API tokens" in secondkey("password", "new@example.com", input=b"").stderr
    assert acme.member("new").tokens.get().state == "active"
