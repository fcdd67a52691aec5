"""Files as people really save them, and what a bad one is told."""

import json

import pytest
import yaml

from workspaces.file import reading
from workspaces.file.nodes import FileError

CLEAN = """\
workspace: acme
default: review
review_seconds: 900
members:
  - {email: zoe@example.com, roles: [admin], teams: [café, "no"], telegram_id: 4711}
rules:
  - name: large
    when: |
      args.amount > 1000 &&
      args.note != "😀"
    level: review
    editable: true
"""


def values(data):
    document = reading.read(data if isinstance(data, bytes) else data.encode())
    return document.workspace.values, {name: [each.values for each in found] for name, found in document.lists.items()}


def test_values_are_read_by_what_their_key_holds():
    top, lists = values(CLEAN)
    assert top == {"workspace": "acme", "default": "review", "review_seconds": 900}
    assert lists["members"] == [
        {"email": "zoe@example.com", "roles": ["admin"], "teams": ["café", "no"], "telegram_id": 4711}
    ]
    assert lists["rules"][0]["when"] == 'args.amount > 1000 &&\nargs.note != "😀"'
    _, lists = values("workspace: a\nrunners: [{name: no, runtimes: [1.10, 010]}]")
    assert lists["runners"] == [{"name": "no", "runtimes": ["1.10", "010"]}]


SAME = {
    "a BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16 with CRLF": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "quoted numbers": CLEAN.replace("900", '"900"').replace("4711", "'4711'"),
    "Review": CLEAN.replace(": review", ": Review"),
    "l3": CLEAN.replace(": review", ": l3"),
    "another case": CLEAN.replace("zoe@example.com", "Zoe@Example.COM").replace("admin", "Admin"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "yes": CLEAN.replace("true", "Yes"),
    "a bare no": CLEAN.replace('"no"', "no"),
    "document marks": f"---\n{CLEAN}...\n",
    "empty sections": CLEAN + "tools:\nchannels: []\n",
    "a merge": CLEAN.replace("    editable: true", "    <<: {editable: true, level: allow}"),
    "JSON": json.dumps(yaml.safe_load(CLEAN)),
}


@pytest.mark.parametrize("variant", SAME)
def test_another_spelling_gives_the_same_result(variant):
    assert values(SAME[variant]) == values(CLEAN)


MERGES = "".join(f"\n      k{n}: &k{n} {{<<: [*k{n - 1}, *k{n - 1}]}}" for n in range(1, 26))
BAD = {
    "reveiw_seconds: 5": "line 2: reveiw_seconds: is not a known key. Did you mean `review_seconds`?",
    "on_timeout: approve": "line 2: on_timeout: is not a known key.",
    "rules:\n  - {name: a, level: review, on_timeout: approve}": "line 3: rules[0].on_timeout: is not a known key.",
    "default: deny\ndefault: allow": "line 3: default: is given twice.",
    "default: alow": "line 2: default: 'alow' is not known. Did you mean `allow`?",
    "review_seconds: 10m": "line 2: review_seconds: must be a whole number",
    "review_seconds: 1.000": "must be a whole number",
    "members: [{email: a@example.com, roles: [reviwer]}]": "members[0].roles[0]: 'reviwer' is not known. Did you mean",
    "members: [{email: a@example.com}, {email: A@example.com}]": "members[1].email: a@example.com is listed twice.",
    "runners: [{name: a, tools: refund}]": "runners[0].tools: must be a list",
    "runners: [{name: a, tools: [*]}]": "Put a pattern that starts with * in quotes",
    "rules:\n\t- name: a": "Use spaces, not tabs.",
    "default:\xa0deny\nrules: []": "Line 2 has a no-break space",
    "rules: [{name: a}]": "rules[0]: level: is required.",
    "rules: [{name: a, level: allow, when: }]": "rules[0].when: is empty.",
    "rules: [{name: a, level: allow, tools: []}]": "rules[0].tools: is empty.",
    "rules:\n  - name: a\n    level: allow\n    when: !args.force": "line 5: rules[0].when: starts with `!`",
    "rules:\n  - name: a\n    when: a ? b : c": "line 4: this is not valid YAML",
    "tools: [{name: a, schema: []}]": "tools[0].schema: must be `key: value` pairs.",
    "tools: [{name: a, schema: {maximum: 1e999}}]": "tools[0].schema.maximum: is too large",
    "tools: [{name: a, schema: &s {not: *s}}]": "an alias refers to itself",
    "tools:\n  - name: a\n    schema:\n      k0: &k0 {a: 1}" + MERGES: "too large once its aliases are written out",
    "tools: " + "[" * 5000: "nested too deeply",
    "channels: [{name: a, kind: slack, channel: C1, token: xoxb-1}]": "channels[0].token: is not a known key. Did you",
    "channels: [{name: a, kind: telegram}]": "channels[0]: chat_id: is required.",
    '"\\e[2J": 1': "line 2: \\x1b[2J: is not a known key.",
    'runners: [{name: "\\0"}]': "cannot be stored",
    "---\nworkspace: other": "line 2: this is not valid YAML",
}


@pytest.mark.parametrize("text", BAD, ids=[text[:50] for text in BAD])
def test_a_bad_file_is_told_its_line_and_its_key(text):
    with pytest.raises(FileError) as caught:
        values(f"workspace: acme\n{text}\n")
    assert BAD[text] in caught.value.detail


@pytest.mark.parametrize(
    ("data", "said"),
    [(b"", "workspace: is required"), (b"- a", "key: value"), ("workspace: café".encode("cp1252"), "as UTF-8")],
)
def test_what_is_not_a_workspace_file_at_all_is_refused(data, said):
    with pytest.raises(FileError, match=said):
        values(data)
