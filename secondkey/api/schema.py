"""The OpenAPI description of the API's answers and errors."""

from collections.abc import Callable
from typing import Any, TypeVar

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse, extend_schema

from approvals.queries.current import WAITING
from approvals.states import Decision, Status
from runs.models import OnDeny, RunStatus
from secondkey.api.fields import Strict
from secondkey.api.problems import MEDIA_TYPE
from workspaces.models import Level

F = TypeVar("F", bound=Callable[..., Any])
Json = dict[str, Any]


def _typed(kind: str, *, null: bool = False, **more: Any) -> Json:
    return {"type": [kind, "null"] if null else kind, **more}


def _object(properties: Json, *, optional: Json | None = None, null: bool = False) -> Json:
    return _typed("object", null=null, properties=properties | (optional or {}), required=list(properties))


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _list_of(item: Json) -> Json:
    return _object({"results": _typed("array", items=item), "next": _typed("string", null=True, format="uri")})


_TEXT, _MAYBE_TEXT = _typed("string"), _typed("string", null=True)
_ID, _TIME = _typed("string", format="uuid"), _typed("string", format="date-time")
_MAYBE_TIME = _typed("string", null=True, format="date-time")
_TEXTS, _FLAG, _WHOLE = _typed("array", items=_TEXT), _typed("boolean"), _typed("integer")
_STATUS = _typed("string", enum=Status.values)
_RUN_STATUS = _typed("string", enum=[*RunStatus.values, WAITING])
_DECISION = _object(
    {"verdict": _typed("string", enum=Decision.values), "by": _TEXTS, "reason": _MAYBE_TEXT, "at": _TIME}, null=True
)

RUN, APPROVAL, RESUME = _ref("Run"), _ref("ApprovalRequest"), _ref("ResumeCommand")
APPROVALS, RESUMES = _list_of(APPROVAL), _list_of(RESUME)

COMPONENTS = {
    "Run": _object(
        {
            "id": _ID,
            "key": _TEXT,
            "status": _RUN_STATUS,
            "attempt": _WHOLE,
            "tools": _TEXTS | {"description": "Patterns for what the run may call."},
            "allowlists": _typed("array", items=_TEXTS, description="A tool must match each of these lists."),
            "title": _MAYBE_TEXT,
            "runtime": _MAYBE_TEXT,
            "on_behalf_of": _MAYBE_TEXT,
            "deadline": _MAYBE_TIME,
            "heartbeat_seconds": _typed("integer", null=True),
            "on_deny": _typed("string", enum=OnDeny.values),
            "resumable": _FLAG,
            "created_at": _TIME,
            "ended_at": _MAYBE_TIME,
        },
        optional={"call_id_seed": _TEXT | {"description": "What to derive call ids from. For the runner alone."}},
    ),
    "ApprovalRequest": _object(
        {
            "id": _ID,
            "run": _ID,
            "attempt": _WHOLE,
            "call_id": _MAYBE_TEXT,
            "tool": _TEXT,
            "level": _typed("string", enum=Level.values),
            "status": _STATUS,
            "code": _MAYBE_TEXT,
            "message": _TEXT | {"description": "For the model: what happened, and what to do next."},
            "digest": _TEXT | {"description": "Names the frozen call. An approval must quote it."},
            "url": _typed("string", format="uri"),
            "created_at": _TIME,
            "expires_at": _TIME,
            "start_by": _TIME,
            "decision": _DECISION,
            "edited": _FLAG,
            "reconciled": _FLAG,
            "repeats": _MAYBE_TEXT | {"description": "The identical request that a built-in rule acted on."},
            "result": {"description": "The tool's result. For the runner alone."},
            "result_omitted": _FLAG,
            "erased": _FLAG | {"description": "Its content is gone, under the workspace's retention period."},
            "grant": _object(
                {
                    "arguments": _typed("object"),
                    "scope": _typed("object", additionalProperties=_TEXT),
                    "idempotency_key": _TEXT,
                    "seconds": _typed("number", description="The time left. Never start after it."),
                },
                null=True,
            ),
        },
        optional={
            "preview": _typed("object", null=True, description="The call, redacted. For people alone."),
            "overdue": _FLAG | {"description": "Its grant ran out and nobody stopped it. For the runner alone."},
            "idempotent": _FLAG | {"description": "Policy says that the tool is. For the runner alone."},
            "unscoped": _FLAG | {"description": "A gateway's submission met its earlier request, which has no scope."},
            "unreadable": _FLAG | {"description": "The stored preview or result is damaged."},
        },
    ),
    "ResumeCommand": _object(
        {
            "id": _ID,
            "run": _ID,
            "run_key": _TEXT,
            "run_status": _RUN_STATUS,
            "approval": _ID,
            "call_id": _MAYBE_TEXT,
            "status": _STATUS,
            "decision": _DECISION,
            "reconciled_by": _MAYBE_TEXT,
        }
    ),
    "Problem": _object(
        {"type": _TEXT, "title": _TEXT, "status": _WHOLE, "code": _TEXT, "detail": _TEXT},
        optional={"field": _TEXT, "approval": APPROVAL},
    ),
}
_PROBLEMS = {
    400: "`invalid_request`",
    401: "`unauthenticated`",
    403: "`forbidden`, `runtime_not_allowed`",
    404: "`not_found`",
    503: "`unavailable`: repeat the request",
}
_PROBLEMS_OF_A_POST = {
    409: "A conflict with the present state, which `code` names",
    413: "`too_large`",
    429: "`too_many_pending`",
}


def route(
    name: str,
    summary: str,
    answer: Json,
    *,
    body: type[Strict] | None = None,
    query: type[Strict] | None = None,
    creates: bool = False,
) -> Callable[[F], F]:
    def describe(method: F) -> F:
        problems = _PROBLEMS | (_PROBLEMS_OF_A_POST if method.__name__ == "post" else {})
        responses: dict[Any, Any] = {200: OpenApiResponse(answer, "As it stands")}
        responses |= {201: OpenApiResponse(answer, "New")} if creates else {}
        responses |= {(status, MEDIA_TYPE): OpenApiResponse(_ref("Problem"), text) for status, text in problems.items()}
        parameters = [query] if query else []
        return extend_schema(name, parameters, body, responses, summary=summary)(method)

    return describe


def add_components(result: Json, **_: Any) -> Json:
    """A post-processing hook: adds the answers' shapes, and says that bodies take no unknown fields."""
    schemas = result["components"]["schemas"]
    for schema in schemas.values():
        schema["additionalProperties"] = False
    schemas.update(COMPONENTS)
    return result


class Schema(AutoSchema):
    def map_parsers(self) -> list[Any]:
        return ["application/json"]

    def map_renderers(self, attribute: str) -> list[Any]:
        return ["application/json" if attribute == "media_type" else "json"]


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "secondkey.api.base.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> Json:
        return {"type": "http", "scheme": "bearer"}
