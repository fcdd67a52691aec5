"""`{% load diffs %}`"""

from typing import Any

from django import template

from approvals.models import ApprovalRequest
from secondkey.portal.diffs import views
from secondkey.web.membership import current_member

register = template.Library()


@register.inclusion_tag("portal/diff/section.html", takes_context=True)
def changes(context: template.RequestContext, approval: ApprovalRequest) -> dict[str, Any]:
    member = current_member(context.request)
    at_once = member and approval.has_changes and not views.is_large(approval)
    return {"approval": approval, **(views.files(approval, member) if member and at_once else {})}
