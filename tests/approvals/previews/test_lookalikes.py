import pytest

from approvals.previews import Lookalike, split_text
from tests.approvals.previews.test_flat import show

pytestmark = pytest.mark.once


def cyrillic(text):
    """With each capital replaced by the small Cyrillic letter that looks like it."""
    return text.translate(str.maketrans("AEOPCL", "\u0430\u0435\u043e\u0440\u0441\u04cf"))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (cyrillic("https://exAmple.com"), cyrillic("exAmple")),
        (cyrillic("bo@example.Com"), cyrillic("Com")),
        (cyrillic("https://APPLE.com/"), cyrillic("APPLE")),
        (cyrillic("pip install s3Cmd"), cyrillic("s3Cmd")),
        ("g\u03bfogle.com", "g\u03bfogle"),
        ("ex\uff41mple", "ex\uff41mple"),
        (cyrillic("APPLE.com"), cyrillic("APPLE")),
        ("\u03b1pple.com", "\u03b1pple"),
        ("t\u03b5st.com", "t\u03b5st"),
        ("amazo\u03b7.com", "amazo\u03b7"),
        ("\u2113inux.org", "\u2113inux"),
        ("g\u0966\u0966gle.com", "g\u0966\u0966gle"),
        ("g\u10ffogle.com", "g\u10ffogle"),
        ("ya\u157coo.com", "ya\u157coo"),
        ("\u0431\u0430n\u043a", "\u0431\u0430n\u043a"),
    ],
)
def test_a_word_that_mixes_alphabets_is_marked_and_warned_of_in_every_part(text, word):
    assert [span.text for span in split_text(text).spans if isinstance(span, Lookalike)] == [word]
    change = {"path": "a", "before": None, "after": text}
    for part in ({"arguments": {"url": text}}, {"arguments": {text: 1}}, {"scope": {"a": text}}, {"changes": [change]}):
        assert show(**part)["warnings"] == ["lookalike_letters"]
    assert str(split_text(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "Привет, мир",
        "Привет, John: IT-отдел ждёт",
        "https://яндекс.рф и https://пример.com",
        "Καλημέρα κόσμε",
        "Zoë, Łukasz, Nguyễn, Iş\u0131k",
        "東京のiPhoneケース",
        "ใช้iPhoneได้ สวัสดี, مرحبا بـGoogle, नमस्ते, გამარჯობა",
        cyrillic("COP.txt"),
        "5 \u03bcs, \u0394t, 10 k\u03a9, TNF\u03b1",
        'print("\\n' + "Готово" + '")',
    ],
)
def test_text_whose_words_are_each_in_one_script_has_no_warning(text):
    assert show(arguments={"text": text})["warnings"] == []
