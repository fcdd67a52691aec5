"""What every API view shares: who is calling, what they sent, and JSON back."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from rest_framework.exceptions import ValidationError
from rest_framework.views import APIView

from approvals.transaction import prefetch
from core import limits, strict_json
from core.errors import InvalidRequest, Unauthenticated
from secondkey.api import oversize, problems
from secondkey.api.fields import Strict
from secondkey.web.http import AUTHENTICATED
from workspaces import tokens
from workspaces.models import Principal

JSON = "application/json"


# An APIView, so that drf-spectacular can describe it, which would publish a docstring. There are no formats, versions,
# permission classes or throttles to look for, so it skips DRF's dispatch, and a method gets Django's own request.
# It is JSON both ways, whatever the headers say, so that a bare `curl -d` works.
class ApiView(APIView):
    principal: Principal

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            self.principal = self.authenticate(request)
            request.META[AUTHENTICATED] = True
            name = str(request.method).lower()
            if name == "options" or name not in self.http_method_names or not hasattr(self, name):
                response = problems.respond(problems.WrongMethod(f'Method "{request.method}" not allowed.'))
                response["Allow"] = ", ".join(each for each in self.allowed_methods if each != "OPTIONS")
                return response
            return cast(HttpResponseBase, getattr(self, name)(request, **kwargs))
        except Exception as error:
            return problems.handle(error, {"view": self})

    def authenticate(self, request: HttpRequest) -> Principal:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthenticated("Send a token: `Authorization: Bearer TOKEN`.")
        if pk := self.kwargs.get("id"):
            resource = request.path_info.removeprefix("/api/v1/").partition("/")[0]
            prefetch.with_token(resource, pk, to_change=request.method == "POST")
        return tokens.authenticate(token.strip())

    def body(self, serializer: type[Strict] = Strict) -> dict[str, Any]:
        """By default the body may have no field."""
        raw = self.request.body or b"{}"
        if len(raw) > limits.ARGUMENTS_BYTES:
            texts = oversize.split(raw)
            if not all(name in _instance(serializer).fields for name in texts):
                _validate(serializer, dict.fromkeys(texts))  # which names the unknown field
            oversize.refuse(texts)
        # Arguments and results lie one level down in the body.
        return _validate(serializer, strict_json.loads(raw, depth=limits.NESTING + 1))

    def query(self, serializer: type[Strict]) -> dict[str, Any]:
        given = self.request.GET
        if repeated := [name for name, values in given.lists() if len(values) > 1]:
            raise InvalidRequest(repeated[0], "is given more than once.")
        return _validate(serializer, {name: value or None for name, value in given.items()})


def answer(data: Any, *, status: int = 200) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(data), JSON, status)


@cache
def _instance(serializer: type[Strict]) -> Strict:
    """Making one copies all its fields, which takes longer than validating. It keeps nothing of what it sees."""
    return serializer()


def _validate(serializer: type[Strict], data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise InvalidRequest("body", "must be a JSON object.")
    try:
        return _instance(serializer).run_validation(data)
    except ValidationError as error:
        problem: Any = error.detail
    path: list[str] = []
    while not isinstance(problem, str):
        name, problem = next(iter(problem.items())) if isinstance(problem, Mapping) else ("", problem[0])
        path += [str(name)] if name != "" else []
    raise InvalidRequest(path or "body", problem)
