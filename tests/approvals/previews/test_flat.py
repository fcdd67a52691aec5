import base64
import copy
import hashlib
import json

import pytest

from approvals.previews import contains_mask, preview
from core.secret_paths import check_secret_path

NOTHING = {"arguments": {}, "scope": {}, "prompt": None, "reason": None, "changes": []}
TOKEN = "gh" + "p_" + "a1B2" * 9


def show(**parts):
    return preview(**NOTHING | parts)


def arguments(value, **parts):
    return show(arguments=value, **parts)["arguments"]


def binary(content):
    side = {"base64": base64.b64encode(content).decode()}
    return show(changes=[{"path": "a.bin", "before": None, "after": side}])


def test_a_call_with_nothing_to_hide_comes_back_exactly():
    call = {
        "arguments": {"z": [2**53 + 1, 10**999, 1.0, 1e-7, -0.0, True, None, "", {}], "a": "<b>\t&\n"},
        "scope": {"kind": "group"},
        "prompt": "Refund the order",
        "reason": None,
        "changes": [{"path": "a.txt", "before": "one\n", "after": None}],
    }
    assert json.dumps(preview(**call)) == json.dumps(call | {"warnings": []})


def test_a_long_command_keeps_the_danger_at_its_end():
    command = "echo " + "a" * 5000 + "; rm -rf ~"
    assert arguments({"command": command}) == {"command": command}


def test_a_token_is_masked_in_every_part_and_the_call_itself_is_untouched():
    text = f"use {TOKEN} here\u200b"
    call = {
        "arguments": {text: [text]},
        "scope": {text: text},
        "prompt": text,
        "reason": text,
        "changes": [{"path": text, "before": text, "after": text}],
    }
    sent = copy.deepcopy(call)
    shown = json.dumps(preview(**call), ensure_ascii=False)
    assert shown.count("use ⟦masked GitHub token, 40 characters⟧ here⟨U+200B⟩") == 9
    assert call == sent


@pytest.mark.parametrize(
    "key",
    """password Password PASSWORD db_password dbPassword DB-PASSWORD PGPASSWORD passwd passphrase pwd db_pass
    password2 password_confirmation pAsSwOrD pass\u200bword secret client_secret clientSecret SECRET_KEY_BASE
    aws_secret_access_key token accessToken GITHUB_TOKEN_PROD refresh_tokens api_key apiKey APIKey APIkey
    X-API-Key apikey OPENAI_KEY Authorization proxy-authorization auth Cookie Set-Cookie private_key
    privateKeyPem credentials cvv""".split(),  # noqa: SIM905
)
def test_a_value_under_a_secret_name_is_masked(key):
    [shown] = arguments({key: "hunter2"}).values()
    assert shown.startswith("⟦masked ")
    assert shown.endswith(", 7 characters⟧")


@pytest.mark.parametrize(
    "key",
    """max_tokens maxTokens token_count tokens input_tokens tokenizer token_type next_page_token author
    authority auth_method secretary secret_name secret_id password_file passwordless passenger bypass compass
    key keyboard sort_key public_key idempotency_key cookie_policy session_id""".split(),  # noqa: SIM905
)
def test_a_name_that_only_resembles_a_secret_one_is_left_alone(key):
    assert arguments({key: "hunter2"}) == {key: "hunter2"}


def test_containers_and_numbers_under_a_secret_name_keep_their_shape():
    assert arguments({"secrets": {"db": ["abc", 1234], "on": True, "old": None, "new": ""}}) == {
        "secrets": {
            "db": ["⟦masked secret, 3 characters⟧", "⟦masked secret, 4 characters⟧"],
            "on": True,
            "old": None,
            "new": "",
        }
    }


@pytest.mark.parametrize(
    ("value", "notes", "warnings"),
    [
        ("p@ss!w0rd#", "", []),
        ("correct horse", ", holds whitespace", ["masked_whitespace"]),
        ("$(reboot)", ", holds shell syntax", ["masked_shell_syntax"]),
        (
            "a; rm -rf ~",
            ", holds whitespace, holds shell syntax",
            ["masked_shell_syntax", "masked_whitespace"],
        ),
        ("/etc/shadow", ", looks like a path", ["masked_path"]),
        ("a\u200bb", ", holds invisible characters", ["invisible_characters"]),
    ],
)
def test_a_mask_over_a_whole_value_says_what_it_may_be_hiding(value, notes, warnings):
    shown = show(arguments={"token": value})
    assert shown["arguments"] == {"token": f"⟦masked token, {len(value)} characters{notes}⟧"}
    assert shown["warnings"] == sorted([*warnings, "masked_guess"] if warnings else [])


def test_an_ordinary_authorization_header_keeps_its_scheme_and_raises_no_warning():
    shown = show(arguments={"headers": {"Authorization": "Bearer abc"}})
    assert shown["arguments"]["headers"] == {"Authorization": "Bearer ⟦masked authorization, 3 characters⟧"}
    assert shown["warnings"] == []


@pytest.mark.parametrize(
    "value",
    [
        {"argv": ["login", "--password", "open sesame"]},
        {"argv": ["login", "--password=open sesame"]},
        {"argv": ["curl", "-H", "X-Api-Key: sesame"]},
        {"argv": ["curl", "-u", "bo:open sesame"]},
        {"argv": ["mysql", "-psesame"]},
        {"argv": ["sshpass", "-p", "sesame", "ssh"]},
        {"env": ["DB_PASSWORD=open sesame"]},
        {"headers": [["X-Api-Key", "sesame"]]},
        {"headers": [{"name": "Authorization", "value": "sesame"}]},
        {"tags": [{"Value": "open sesame", "Key": "db_password"}]},
    ],
)
def test_a_secret_named_by_its_neighbour_is_masked(value):
    shown = json.dumps(arguments(value))
    assert "masked" in shown
    assert "open" not in shown
    assert "sesame" not in shown


@pytest.mark.parametrize(
    "value",
    [
        {"argv": ["rm", "--token", "-rf", "build"]},
        {"argv": ["psql", "--no-password", "production"]},
        {"argv": ["gh", "auth", "logout"]},
        {"argv": ["ssh", "-p", "2222"]},
        {"columns": ["password", "email"]},
        {"headers": [{"name": "Accept", "value": "text/html"}]},
        {"env": {"PWD": "/srv/app"}},
    ],
)
def test_a_neighbour_that_names_no_secret_hides_nothing(value):
    assert arguments(value) == value


def test_a_command_line_in_a_list_stays_readable_after_its_assignment():
    shown = arguments({"argv": ["sh", "-c", "PASSWORD=abc rm -rf ~"]})
    assert shown["argv"][2] == "PASSWORD=⟦masked password, 3 characters⟧ rm -rf ~"


def test_a_password_is_masked_where_the_call_repeats_it():
    shown = show(
        arguments={"password": "hunter2", "command": "login hunter2", "passphrase": "correct horse"},
        prompt="Unlock it with correct horse",
    )
    assert shown["arguments"]["command"] == "login ⟦masked password, 7 characters, repeated from another field⟧"
    assert "horse" not in shown["prompt"]
    assert "masked_repeat" in shown["warnings"]


@pytest.mark.parametrize("command", ["rm -rf /srv", "shutdown", "/etc/shadow", "a;reboot"])
def test_a_runner_cannot_hide_a_command_by_also_sending_it_as_a_token(command):
    assert arguments({"token": command, "command": command})["command"] == command


def test_keys_that_read_alike_once_masked_or_escaped_stay_apart():
    keys = [TOKEN, TOKEN[:-1] + "x", "⟦masked GitHub token, 40 characters⟧", "a\u200b", "a⟨U+200B⟩"]
    assert list(arguments({key: index for index, key in enumerate(keys)}).values()) == [0, 1, 2, 3, 4]


def test_declared_paths_mask_what_they_name_and_nothing_else():
    value = {"card": {"number": 4242, "brand": "x"}, "items": [{"pin": "12"}, {"sku": "a"}], "number": 1}
    assert arguments(value, secret_paths=["card.number", "items.*.pin", "absent.path"]) == value | {
        "card": {"number": "⟦masked secret, 4 characters⟧", "brand": "x"},
        "items": [{"pin": "⟦masked secret, 2 characters⟧"}, {"sku": "a"}],
    }


def test_a_declared_path_can_name_an_index_a_container_or_a_key_with_a_dot():
    mask = "⟦masked secret, 1 character⟧"
    shown = arguments({"a": ["x", "y"], "b": {"c": ["z"]}, "d.e": "w"}, secret_paths=["a.1", "b", r"d\.e"])
    assert shown == {"a": ["x", mask], "b": {"c": [mask]}, "d.e": mask}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "empty part"),
        ("a..b", "empty part"),
        ("a.", "empty part"),
        ("a. b", "space"),
        ("items[0].pin", "JSONPath"),
        ("$.card", "JSONPath"),
        ("card*", "stand alone"),
        ("a.**", "stand alone"),
        ("a\\", "backslash"),
        ("a" * 257, "256"),
        (7, "must be text"),
    ],
)
def test_a_path_that_would_silently_match_nothing_is_refused(path, cause):
    with pytest.raises(ValueError, match=cause):
        check_secret_path(path)


def test_a_binary_side_shows_its_size_and_hash_only():
    content = bytes(range(256))
    shown = binary(content)
    assert shown["changes"][0]["after"] == {"size": 256, "sha256": hashlib.sha256(content).hexdigest()}
    assert shown["warnings"] == ["binary_content"]


@pytest.mark.parametrize("content", [b"1234", b"# A well-known template\n" * 9 + b"password=1234\n"])
def test_a_hash_that_would_confirm_a_guess_is_withheld(content):
    assert binary(content)["changes"][0]["after"] == {"size": len(content), "sha256": None}


def test_mask_text_is_found_anywhere_even_with_one_end_missing():
    mask = arguments({"password": "a b"})["password"]
    for value in (mask, {"a": [1, f"x{mask}y"]}, {mask: 1}, mask[1:], mask[:-1]):
        assert contains_mask(value)
    assert not contains_mask({"a": ["masked", "⟦x⟧", "***", 1.0, None]})
