"""Error text and other people's words."""

import pytest

from secondkey_client._base.redaction import error_text, printable

SECRET = "hunter2hunter2hunter2"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"cannot reach postgres://app:{SECRET}@db/shop", "cannot reach postgres://app:[masked]@db/shop"),
        (f"redis://:{SECRET}@x@cache:6379 is down", "redis://:[masked]@cache:6379 is down"),
        (f"GET /v1?api_key={SECRET}&page=2", "GET /v1?api_key=[masked]&page=2"),
        (f"{{'password': '{SECRET} b', 'user': 'ana'}}", "{'password': [masked], 'user': 'ana'}"),
        (f"AWS_SECRET_ACCESS_KEY={SECRET} make", "AWS_SECRET_ACCESS_KEY=[masked] make"),
        (f"['login', '--password', '{SECRET}'] failed", "['login', '--password', '[masked] failed"),
        (f"Authorization: Bearer {SECRET} refused", "Authorization: [masked] refused"),
        (f"sent Bearer {SECRET} twice", "sent Bearer [masked] twice"),
        (f"key sk-{SECRET} or ghp_{SECRET} is wrong", "key [masked] or [masked] is wrong"),
        (
            f"bad -----BEGIN RSA PRIVATE KEY-----\n{SECRET}\n-----END RSA PRIVATE KEY----- here",
            "bad [masked] here",
        ),
        ("basic validation failed for http://example.com:80/a@b", None),
        ("the token has expired", None),
        ("cannot import secondkey_client.openai_agents._resuming.should_resume", None),
    ],
)
def test_error_text_masks_secrets_and_keeps_the_words_around_them(text, shown):
    assert error_text(ValueError(text)) == f"ValueError: {shown or text}"


@pytest.mark.once
def test_error_text_masks_secondkeys_own_token(acme):
    assert error_text(KeyError(acme.agent.token)) == "KeyError: '[masked]'"


def test_a_secret_that_lies_across_the_cut_is_masked():
    text = error_text(ValueError("x" * 1960 + f" https://app:{SECRET}@example.com " + "y" * 10**6))
    assert "hunter" not in text
    assert len(text) < 2100
    assert "cut from" in text


def test_an_error_that_cannot_describe_itself_is_named():
    class Mute(Exception):
        def __str__(self):
            raise RuntimeError

    assert error_text(Mute()) == "Mute"


def test_controls_become_visible_and_ordinary_writing_stays():
    assert printable("a\x1b[2J\r\x9b\u202e\U000e0041\ud800") == r"a\x1b[2J\r\x9b\u202e\U000e0041\ud800"
    assert printable("שלום 👩‍💻\n\tnaïve") == "שלום 👩‍💻\n\tnaïve"
