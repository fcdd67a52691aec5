import pytest

from approvals.previews import Binary, Caution, Escape, Mask, Plain, split_revealed, split_text, structured_preview

NOTHING = {"arguments": {}, "scope": {}, "prompt": None, "reason": None, "changes": []}
TOKEN = "gh" + "p_" + "a1B2" * 9


def show(**parts):
    return structured_preview(**NOTHING | parts)


def change(before, after):
    return show(changes=[{"path": "f", "before": before, "after": after}])


def test_text_splits_into_plain_masked_and_escaped_spans():
    plain, mask, escape = split_text("token=abc\r").spans
    assert plain == Plain("token=")
    assert (type(mask), mask.kind, mask.value) == (Mask, "token", "abc")
    assert (type(escape), escape.code_point, escape.name) == (Escape, 13, "CARRIAGE RETURN")


def test_the_key_that_text_stands_under_counts():
    assert str(split_text("password=abc")) == "password=⟦masked password, 3 characters⟧"


def test_a_number_can_be_told_from_a_string_that_spells_it():
    [(_, array)] = show(arguments={"a": [1.0, "1.0", None]}).arguments.entries
    assert [(str(item), item.literal) for item in array.items] == [
        ("1.0", True),
        ("1.0", False),
        ("null", True),
    ]


def test_logging_a_preview_does_not_log_its_secrets():
    shown = show(arguments={"password": "hunter2"}, changes=[{"path": "f", "before": TOKEN, "after": None}])
    assert "hunter2" not in repr(shown)
    assert TOKEN not in repr(shown)


def test_an_address_names_no_key_and_survives_a_reordering():
    for arguments in ({"a": 1, TOKEN: ["pw=abc"]}, {TOKEN: ["pw=abc"], "a": 1}):
        shown = show(arguments=arguments)
        assert shown.mask_at("arguments.1.0:3").value == "abc"
        assert shown.mask_at("arguments.1.key:0").value == TOKEN
        assert shown.mask_at("arguments.0:0") is None
        assert shown.mask_at("nonsense") is None


def test_a_mask_in_a_change_can_be_revealed():
    shown = change(None, "one\ntoken=abc\n")
    assert shown.mask_at(shown.changes[0].after[1].spans[1].address).value == "abc"


def test_a_revealed_value_is_unmasked_but_still_escaped():
    assert str(split_revealed(f"{TOKEN}\u202e")) == f"{TOKEN}⟨U+202E⟩"


def test_a_changed_secret_reads_the_same_on_both_sides_yet_differs():
    [sides] = change("pw=abc\ntoken=one\n", "\npw=abc\ntoken=two\n").changes
    assert sides.before[0] == sides.after[1]
    assert str(sides.before[1]) == str(sides.after[2])
    assert sides.before[1] != sides.after[2]
    assert sides.before.unmasked[1] != sides.after.unmasked[2]


def test_an_overwrite_keeps_every_line_that_would_be_lost():
    key = ["-----BEGIN " + "PRIVATE KEY-----", "a1B2" * 16, "c3D4" * 16, "-----END PRIVATE KEY-----"]
    [sides] = change("\n".join(["keep\r", "a\u2028b", *key, "", "me"]), "new\n").changes
    mask = "⟦masked private key, 64 characters⟧"
    assert list(map(str, sides.before)) == [
        "keep⟨U+000D⟩",
        "a⟨U+2028⟩b",
        key[0],
        mask,
        mask,
        key[3],
        "",
        "me",
    ]
    assert list(map(str, sides.after)) == ["new"]
    with pytest.raises(IndexError):
        sides.after[1]


def test_an_empty_file_no_file_and_a_binary_one_differ():
    [sides] = change("", None).changes
    assert (len(sides.before), sides.after) == (0, None)
    shown = change(None, {"base64": "AAAA"})
    assert shown.changes[0].after == Binary(3, None)
    assert shown.warnings == (Caution.BINARY_CONTENT,)


def test_every_warning_has_its_own_sentence():
    assert len({warning.message for warning in Caution}) == len(Caution)
