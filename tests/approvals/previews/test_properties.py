import json
import re

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from approvals.previews import (
    Array,
    Escape,
    Mask,
    Object,
    contains_mask,
    editable_json,
    preview,
    restore_masks,
    split_text,
    structured_preview,
)

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)

NOTHING = {"arguments": {}, "scope": {}, "prompt": None, "reason": None, "changes": []}
PIECES = [
    *"\"'\\ \n\r;|&`=:@[]{},⟦⟧⟨\u202e\u200d\ufe0f\0🙂م",
    *["password", "token=", "pw: ", 'pw="', "--secret ", "Cookie: a=", "Authorization: Bearer ", "pw: |\n "],
    *["\r\n", "\ufeff", "p\u0430y", "redis-cli -a "],
    *["$(", "https://a:", "hunter2", "U+200B⟩", "gh" + "p_" + "a1B2" * 9, "-----BEGIN " + "PRIVATE KEY-----"],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
keys = st.sampled_from(["password", "name", "value", "env"]) | texts
values = st.recursive(
    texts | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
documents = st.dictionaries(keys, values, max_size=3)


def source(text):
    return "".join(
        s.value if isinstance(s, Mask) else chr(s.code_point) if isinstance(s, Escape) else s.text for s in text.spans
    )


def assert_alike(node, shown, sent):
    if isinstance(node, Object):
        for (key, child), name, original in zip(node.entries, shown, sent, strict=True):
            assert name.startswith(str(key))
            assert source(key) == original
            assert_alike(child, shown[name], sent[original])
    elif isinstance(node, Array):
        for each in zip(node.items, shown, sent, strict=True):
            assert_alike(*each)
    else:
        assert str(node) == (shown if isinstance(shown, str) else json.dumps(shown))
        assert source(node) == (json.dumps(sent) if node.literal else sent)


@seeded
@given(documents, texts)
def test_both_forms_agree_and_account_for_every_character(arguments, text):
    call = NOTHING | {"arguments": arguments, "changes": [{"path": "f", "before": None, "after": text}]}
    flat, tree = preview(**call), structured_preview(**call)
    assert_alike(tree.arguments, flat["arguments"], arguments)
    assert list(tree.warnings) == flat["warnings"]
    lines = tree.changes[0].after
    # A line leaves out its ending, unless a backslash comes before the CR.
    endings = ["\r\n" if lines.crlf and not each.endswith("\\\r\n") else "\n" for each in lines.unmasked]
    endings = [ending if line.endswith("\n") else "" for line, ending in zip(lines.unmasked, endings, strict=True)]
    assert "".join(f"{line}{end}" for line, end in zip(lines, endings, strict=True)) == flat["changes"][0]["after"]
    assert "".join(source(line) + end for line, end in zip(lines, endings, strict=True)) == text


@seeded
@given(st.text(min_size=1))
def test_any_password_becomes_one_mask(password):
    shown = preview(**NOTHING | {"arguments": {"password": password}})["arguments"]
    assert re.fullmatch(rf"⟦masked password, {len(password)} character[a-z, ]*⟧", shown["password"])
    assert contains_mask(shown)


@seeded
@given(texts)
def test_no_mask_in_text_hides_a_substitution_or_hides_other_syntax_silently(text):
    for span in split_text(f"PASSWORD={text}").spans:
        if isinstance(span, Mask):
            assert not re.search(r"`|\$\(|\n", span.value)
            assert "holds shell syntax" in span.text or not re.search("[;|&<>]", span.value)
            assert "holds whitespace" in span.text or " " not in span.value


@seeded
@given(documents)
def test_an_untouched_form_restores_to_the_original(arguments):
    restored = restore_masks(json.loads(editable_json(arguments)), original=arguments)
    assert json.dumps(restored) == json.dumps(arguments)
