import sys
import unicodedata

import pytest

from approvals.previews import Escape, preview, split_text


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def escaped(text):
    return "".join(chr(span.code_point) for span in split_text(text).spans if isinstance(span, Escape))


@pytest.mark.parametrize(
    "code_point",
    [0x202E, 0x200B, 0xE0100, 0x1B, 0x0D, 0, 0xE0041, 0x3164, 0xA0, 0x2800, 0xFE0F, 0x200D, 0x34F],
)
def test_an_invisible_character_shows_in_keys_values_and_changes(code_point):
    text, visible = f"a{chr(code_point)}b", f"a⟨U+{code_point:04X}⟩b"
    change = {"path": "f", "before": None, "after": text}
    shown = preview(arguments={text: text}, scope={}, prompt=None, reason=None, changes=[change])
    assert shown["arguments"] == {visible: visible}
    assert shown["changes"][0]["after"] == visible
    assert "invisible_characters" in shown["warnings"]
    assert ("direction_controls" in shown["warnings"]) == (code_point == 0x202E)


def test_every_control_format_and_space_character_is_escaped_unless_it_draws_something():
    drawn = " \t\n\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\U000110bd\U000110cd"
    hidden = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zs", "Zl", "Zp") and character not in drawn
    ]
    assert escaped("a".join(hidden)) == "".join(hidden)


@pytest.mark.parametrize(
    "text",
    [
        "שָׁלוֹם עולם",
        "مرحبا بالعالم",
        "می\u200cشود",
        "क्\u200dष ශ්\u200dරී അവന്\u200d",
        "こんにちは\u3000世界",
        "👨\u200d👩\u200d👧 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 🙂\u200d↔\ufe0f",
        "❤\ufe0f 1\ufe0f\u20e3 🇳🇴",
        "🏴" + tags("gbsct\x7f"),
        "⟨a|b⟩ and ⟨a+b⟩",
    ],
)
def test_ordinary_writing_and_emoji_stay_as_they_are(text):
    assert str(split_text(text)) == text


@pytest.mark.parametrize(
    ("carrier", "payload"),
    [
        ("🏴", tags("go ahead\x7f")),
        ("❤\ufe0f", "\ufe0f\ufe0e"),
        ("م\u200c", "\u200d\u200c"),
        ("🙂", "\U000e0100"),
    ],
)
def test_a_message_cannot_ride_on_an_emoji_or_a_letter(carrier, payload):
    assert escaped(carrier + payload) == payload


def test_an_escape_names_its_character():
    names = [span.name for span in split_text("\u202e\x1b\x01\ue000").spans]
    assert names == ["RIGHT-TO-LEFT OVERRIDE", "ESCAPE", "CONTROL CHARACTER", "UNNAMED CHARACTER"]


@pytest.mark.parametrize(
    "text",
    ["⟦masked password, 7 characters⟧", "⟦m\u0430sked key⟧", "⟨U+200B⟩", "\u3008U+200B\u3009", "…⟦9 more⟧"],
)
def test_a_runner_cannot_pass_its_text_off_as_a_marker(text):
    shown = split_text(text)
    assert set(shown.warnings) - {"lookalike_letters"} == {"imitated_marker"}
    assert text not in str(shown)
