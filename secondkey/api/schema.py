"""The OpenAPI description of the API's answers and errors."""

from collections.abc import Callable
from types import NoneType
from typing import Annotated, Any, NotRequired, TypeVar, get_args, get_origin, is_typeddict

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiResponse, extend_schema

from secondkey.api import answer_types, paging
from secondkey.api.fields import Strict
from secondkey.api.problems import MEDIA_TYPE

F = TypeVar("F", bound=Callable[..., Any])
Json = dict[str, Any]


_COMPONENTS = (
    answer_types.Run,
    answer_types.ApprovalRequest,
    answer_types.OpenedResult,
    answer_types.ResumeCommand,
    answer_types.Pause,
    answer_types.Problem,
)
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def _schema(hint: Any) -> Json:
    """The JSON Schema of a type hint. drf-spectacular's own converter drops descriptions and references."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _schema(arguments[0]) | {name: value for more in arguments[1:] for name, value in more.values.items()}
    if origin is NotRequired:
        return _schema(arguments[0])
    if NoneType in arguments:
        inner = _schema(arguments[0])
        return inner | {"type": [inner["type"], "null"]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        return {"type": "object"} | ({} if arguments[1] is Any else {"additionalProperties": _schema(arguments[1])})
    if is_typeddict(hint):
        return {"$ref": f"#/components/schemas/{hint.__name__}"} if hint in _COMPONENTS else _object(hint)
    return {} if hint is Any else {"type": _SCALARS[hint]}


def _object(answer: Any) -> Json:
    properties = {name: _schema(hint) for name, hint in answer.__annotations__.items()}
    required = [name for name in properties if name in answer.__required_keys__]
    return {"type": "object", "properties": properties, "required": required}


def _page_of(item: Json) -> Json:
    page = _object(paging.Page)
    page["properties"]["results"]["items"] = item
    return page


RUN, APPROVAL, RESULT, RESUME, PAUSE, PROBLEM = map(_schema, _COMPONENTS)
APPROVALS, RESUMES, PAUSES = map(_page_of, (APPROVAL, RESUME, PAUSE))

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
    423: "`paused`: nothing was stored, so the same request works once the pause is lifted",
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
        responses |= {(status, MEDIA_TYPE): OpenApiResponse(PROBLEM, text) for status, text in problems.items()}
        parameters = [query] if query else []
        return extend_schema(name, parameters, body, responses, summary=summary)(method)

    return describe


def add_components(result: Json, **_: Any) -> Json:
    """A post-processing hook: adds the token and the answers' schemas, and says that bodies take no unknown fields."""
    schemas = result["components"]["schemas"]
    for schema in schemas.values():
        schema["additionalProperties"] = False
    schemas.update({each.__name__: _object(each) for each in _COMPONENTS})
    result["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return result


class Schema(AutoSchema):
    def map_parsers(self) -> list[Any]:
        return ["application/json"]

    def map_renderers(self, attribute: str) -> list[Any]:
        return ["application/json" if attribute == "media_type" else "json"]

    def get_auth(self) -> list[Any]:
        return [{"token": []}]
