"""The server's previews, the client's error text and the logs, against one corpus."""

import json
import logging

import pytest

from approvals.previews import split_text, structured_preview
from secondkey.operations.logs import Formatter
from secondkey_client._base.redaction import error_text, is_secret_key, masked
from tests.support.fake_tokens import NOT_TOKENS, TEMPLATES, fake_token

pytestmark = pytest.mark.once


def in_a_preview(text):
    return str(split_text(text))


def in_an_error(text):
    return error_text(ValueError(text)).removeprefix("ValueError: ")


def in_the_log(text):
    record = logging.LogRecord("secondkey", logging.WARNING, "", 0, text, (), None)
    return json.loads(Formatter().format(record))["event"]


everywhere = pytest.mark.parametrize("show", [in_a_preview, in_an_error, in_the_log])


@everywhere
@pytest.mark.parametrize("around", ["sent {} twice", "sent '{}'. Then twice"])
def test_no_part_of_a_token_of_any_common_kind_is_shown(show, around):
    leaked = set()
    for kind in TEMPLATES:
        for token in (fake_token(kind, seed) for seed in range(3)):
            shown = show(around.format(token))
            # A Telegram bot's number says which bot it is, and is no secret.
            secret = token.rpartition(":")[2]
            if any(secret[at : at + 8] in shown for at in range(10, len(secret) - 7)) or secret[-5:] in shown:
                leaked.add(kind)
            assert (shown[:4], shown[-5:]) == ("sent", "twice")
    assert not leaked


@everywhere
def test_text_that_only_resembles_a_token_is_shown(show):
    texts = [text[:1900] if show is in_an_error else text for text in NOT_TOKENS]
    assert [show(text) for text in texts] == texts


def test_a_token_is_a_sure_mask_under_any_name():
    for kind in TEMPLATES:
        named = structured_preview(arguments={"token": fake_token(kind)}, scope={}, prompt="", reason="", changes=[])
        [(_, value)] = named.arguments.entries
        assert (value.warnings, fake_token(kind) in str(value)) == ((), False), kind
        assert split_text(f"TOKEN={fake_token(kind)} deploy").warnings == (), kind


def test_the_masks_that_call_ids_are_derived_from_do_not_learn_new_shapes():
    newer, older = fake_token("Shopify"), fake_token("GitHub")
    assert masked(f"{newer} {older} token=NULL") == f"{newer} [masked] token=[masked]"
    assert [is_secret_key(key) for key in ("from_token", "pin", "jwt")] == [True, True, False]
