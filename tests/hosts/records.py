"""What the server holds after a session."""

import yaml

from approvals.models import ApprovalRequest
from workspaces import starters

ALLOW_ALL = [{"name": "all", "tools": ["*"], "level": "allow"}]
STARTER_RULES = yaml.safe_load(starters.path("coding").read_text())["rules"]


def stored(tool):
    return list(ApprovalRequest.objects.filter(tool=tool).order_by("created_at"))


def endings(tool="Bash"):
    """Each request's status, with `failed` told apart from a receipt that says that the tool never started."""
    return [
        "not run" if each.result and "was not run" in str(each.result.read()) else each.status for each in stored(tool)
    ]


def scopes(tool):
    return [each.content.read()["scope"] for each in stored(tool)]
