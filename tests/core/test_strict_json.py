"""Valid JSON is read by msgspec, and anything doubtful by a slower parser. The two must never disagree."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from core import limits, strict_json
from core.errors import InvalidRequest

PIECES = ["a", ":", "[", "}", "é", "\\\\", '\\"', "\\u0022", "\\u005c", "\\u0061", "\\ud83d", "\\ude00", "\\n", "\x7f"]
strings = st.lists(st.sampled_from(PIECES), max_size=3).map(lambda pieces: f'"{"".join(pieces)}"')
numbers = st.one_of(
    st.sampled_from([2**63, 2**64, 10**19, 10**20]).flatmap(lambda near: st.integers(-2 * near, 2 * near)).map(str),
    st.floats().map(repr),
    st.from_regex(r"-?[0-9]{1,22}(\.[0-9]{0,22})?([eE][-+]?[0-9]{1,3})?", fullmatch=True),
    st.sampled_from(["NaN", "-Infinity", "-0", "9" * limits.INTEGER_DIGITS, "9" * (limits.INTEGER_DIGITS + 1)]),
)
texts = st.recursive(
    strings | numbers | st.sampled_from(["true", "null"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(strings, inner).map(":".join), max_size=3).map(lambda pairs: f"{{{','.join(pairs)}}}")
    ),
    max_leaves=6,
)


def outcome(parse, *arguments, **options):
    try:
        return repr(parse(*arguments, **options))
    except InvalidRequest as error:
        return error.field, error.detail


@given(texts, st.sampled_from(["", "\ufeff", " \r\n"]))
@example('{"a":1,"\\u0061":"\\u0022\\u0022"}', "")
@example('{"\\\\":"\\"","\\\\":1}', "")
@example("[[[[]]]]", "")
@settings(max_examples=300, derandomize=True, deadline=None)
def test_both_parsers_give_the_same_value_or_name_the_same_fault(text, start):
    raw = (start + text).encode()
    assert outcome(strict_json.loads, raw, depth=3) == outcome(strict_json._loads_naming_the_fault, raw, "", 3)


@pytest.mark.parametrize("raw", [b'"\xed\xa0\x80"', b'{"\xc0\x80":1}', '"\ud800"', b"", b"[1,]", b"1 2"])
def test_text_that_is_not_json_in_unicode_is_refused(raw):
    with pytest.raises(InvalidRequest):
        strict_json.loads(raw)
