"""How requirements are stored and hashed."""

from dataclasses import dataclass

import pytest

from core import strict_json
from workspaces.policy import requirements
from workspaces.policy.requirements import Requirement

pytestmark = pytest.mark.once

NEEDED = [Requirement("finance", 2, True), Requirement("ops", 1, False, "leads", 60)]
AS_LISTS = [["finance", 2, True], ["ops", 1, False, "leads", 60]]


@dataclass(frozen=True, order=True)
class WithANewField(Requirement):
    note: str = ""


def hashed(needed):
    return strict_json.dumps(requirements.for_hashing(needed))


def test_requirements_are_stored_by_name_and_load_from_either_form():
    stored = requirements.dump(NEEDED)
    assert stored[0] == {"team": "finance", "quorum": 2, "separate_duties": True}
    assert requirements.load(stored) == requirements.load(AS_LISTS) == NEEDED


def test_the_hashed_bytes_do_not_depend_on_the_stored_form_or_the_order_of_its_keys():
    reordered = [dict(reversed(row.items())) for row in requirements.dump(NEEDED)]
    assert hashed(requirements.load(reordered)) == hashed(requirements.load(AS_LISTS)) == strict_json.dumps(AS_LISTS)


def test_a_new_field_changes_the_hashed_bytes_only_where_it_is_set():
    assert hashed([WithANewField("finance", 2, True)]) == hashed(NEEDED[:1])
    assert hashed([WithANewField("finance", 2, True, note="why")]) == strict_json.dumps(
        [["finance", 2, True, ["note", "why"]]]
    )
