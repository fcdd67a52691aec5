"""A review in two stages: managers, and then finance."""

from tests.support.gate import rule

FIRST = rule("first", team="managers")
SECOND = rule("second", team="finance", stage=2)
PEOPLE = {"mo": ["managers"], "max": ["managers"], "bo": ["finance"], "cy": ["finance"], "lee": ["leads"]}


def staff(**teams):
    """The members, with these people in other teams."""
    people = (PEOPLE | teams).items()
    reviewers = [{"email": f"{name}@example.com", "roles": ["reviewer"], "teams": its} for name, its in people]
    return [{"email": "ana@example.com", "roles": ["admin"]}, *reviewers]
