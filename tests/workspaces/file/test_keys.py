"""One table of keys drives the reader, the export, the JSON Schema and admin. These fail if one falls behind."""

import json
import re
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from audit.events import COMMAND_LINE
from tests.support import furnished
from tests.support.admin import Admin, Form, address
from tests.support.workspace import workspace_file
from workspaces import changes
from workspaces.file import applying, exporting, json_schema, keys, reading
from workspaces.models import Channel, Example, Member, User
from workspaces.models.channel import SETTINGS

DOCS = Path(__file__).parents[3] / "docs"
SECTIONS = (keys.WORKSPACE, *keys.LISTS)
# Editable columns that the file sets in another way: by listing the part, or by keys that depend on its kind.
INDIRECT = {Member: {"user", "active"}, Channel: {"options"}}
each_section = pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)


def apply(text, environ=None):
    return applying.apply(reading.read(text.encode()), by=COMMAND_LINE, environ=environ or {})


@each_section
def test_every_editable_model_field_is_a_key(section):
    fields = {field.name for field in section.model._meta.fields if field.editable and not field.primary_key}
    listed = {field.name for key in section.keys if (field := section.field(key))}
    assert fields - {"workspace"} - INDIRECT.get(section.model, set()) == listed, "see workspaces/file/keys.py"


def test_every_key_is_in_admin_and_in_the_export(acme):
    acme.apply(furnished.ENVIRON, **furnished.keys("acme"))
    ana = Admin(acme, "ana")
    for section in SECTIONS:
        row = section.model.objects.first()
        page = ana.get(address(section.model, row.pk, "change")).text
        for key in section.keys.keys() - {"workspace"}:
            assert re.search(rf'class="form-row[^"]* field-{key}"', page), key
            if section.field(key) and key not in section.required:
                setattr(row, key, "changed")
            assert key in exporting.entry_of(row, section)
    offered = Form(ana.get(address(Channel, "add"))).names
    assert {name for each in SETTINGS.values() for name in (*each.options, *each.secrets)} <= offered


def test_every_key_is_documented():
    manual = (DOCS / "reference/workspace-file.md").read_text()
    every = {key for section in (*SECTIONS, *map(keys.channel_of, SETTINGS)) for key in section.keys}
    assert {key for key in every if f"`{key}`" not in manual} == set()


def test_the_published_schema_is_current():
    published = json.loads((DOCS / "workspace.schema.json").read_text())
    assert published == json_schema.build(), "run: secondkey schema > docs/workspace.schema.json"


def test_the_schema_takes_good_files_and_refuses_bad_ones():
    validator = jsonschema_rs.validator_for(json_schema.build())
    validator.validate(yaml.safe_load(workspace_file(**furnished.keys("acme"))))
    for bad in (
        {"defualt": "allow"},
        {"review_seconds": 0},
        {"rules": [{"name": "a"}]},
        {"members": [{"email": "a@example.com", "roles": ["owner"]}]},
        {"channels": [{"name": "a", "kind": "email", "url": "https://example.com"}]},
    ):
        assert not validator.is_valid({"workspace": "acme", **bad}), bad


@pytest.mark.parametrize("page", ["reference/workspace-file.md", "reference/policy.md"])
def test_the_manuals_files_apply_and_fit_the_schema(db, page):
    files = re.findall(r"```yaml\n((?:#.*\n)?workspace:.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert files
    for text in files:
        jsonschema_rs.validate(json_schema.build(), yaml.safe_load(text))
        assert apply(text, {"HOOK_SECRET": furnished.SIGNING_SECRET}).warnings == []


def test_an_export_applies_with_no_change_and_rebuilds_the_workspace_elsewhere(acme):
    acme.apply(furnished.ENVIRON, **furnished.keys("acme"))
    guest = User.objects.for_email("guest@example.com")
    changes.save(Member(workspace=acme.workspace, user=guest, roles=["viewer"], invited=True), by=COMMAND_LINE)
    linked = acme.member("bo")
    linked.telegram_id, linked.linked = 4711, ["telegram_id"]
    changes.save(linked, by=linked.actor)
    changes.remove(acme.member("vi"), by=COMMAND_LINE)

    text = exporting.export(acme.workspace)
    assert apply(text).changes == []
    assert "#   - email: guest@example.com" in text
    assert not any(private in text for private in (*furnished.ENVIRON.values(), "4711", "vi@"))
    exported = yaml.safe_load(text)
    jsonschema_rs.validate(json_schema.build(), exported)

    copy = exported | {"workspace": "copy", "channels": furnished.keys("acme")["channels"]}
    rebuilt = apply(json.dumps(copy), furnished.ENVIRON).workspace
    for section in keys.LISTS[1:]:
        original, again = (
            [changes.describe(part) for part in section.model.objects.filter(workspace=each).order_by("name")]
            for each in (acme.workspace, rebuilt)
        )
        assert original == again != []


TRAPS = [
    "1e5",
    "tRue",
    "no",
    "null",
    "~",
    "",
    "010",
    "<<",
    "=",
    "2026-01-01",
    "*",
    "!x",
    " a ",
    "a\x85b",
    "\u2028",
    "#",
]
TEXT = st.sampled_from(TRAPS) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=6)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(arguments=st.dictionaries(TEXT, JSON, max_size=4))
def test_any_json_survives_an_export(db, arguments):
    workspace = apply("workspace: acme").workspace
    arguments |= {"traps": TRAPS, "keys": dict.fromkeys(TRAPS, 1e-7)}
    changes.save(Example(workspace=workspace, name="a", tool="a", arguments=arguments, level="review"), by=COMMAND_LINE)
    assert apply(exporting.export(workspace)).changes == []
