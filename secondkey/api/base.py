"""What every API view shares: who is calling, what they sent, and JSON back."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from django.http import HttpResponse
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import ValidationError
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from approvals.transaction import prefetch
from core import limits, strict_json
from core.errors import InvalidRequest, Unauthenticated
from secondkey.api.fields import Strict
from workspaces import tokens
from workspaces.models import Principal


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Principal, None]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthenticated("Send a token: `Authorization: Bearer TOKEN`.")
        if pk := request.parser_context["kwargs"].get("id"):
            resource = request.path_info.removeprefix("/api/v1/").partition("/")[0]
            prefetch.with_token(resource, pk, to_change=request.method == "POST")
        return tokens.authenticate(token.strip()), None


class ApiView(APIView):
    authentication_classes = [BearerAuthentication]
    metadata_class = None

    @property
    def principal(self) -> Principal:
        return cast(Principal, self.request.user)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """There are no formats, versions, permission classes or throttles to look for."""
        self.perform_authentication(request)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[JSONRenderer, str]:
        """It is JSON both ways, whatever the headers say, so that a bare `curl -d` works."""
        return JSONRenderer(), JSONRenderer.media_type

    def body(self, serializer: type[Strict] = Strict) -> dict[str, Any]:
        """By default the body may have no field."""
        # Arguments and results lie one level down in the body.
        return _validate(serializer, strict_json.loads(self.request.body or b"{}", depth=limits.NESTING + 1))

    def query(self, serializer: type[Strict]) -> dict[str, Any]:
        given = self.request.query_params
        if repeated := [name for name, values in given.lists() if len(values) > 1]:
            raise InvalidRequest(repeated[0], "is given more than once.")
        return _validate(serializer, {name: value or None for name, value in given.items()})


def answer(data: Any, *, status: int = 200) -> HttpResponse:
    return HttpResponse(strict_json.dumps(data), status=status, content_type=JSONRenderer.media_type)


@cache
def _instance(serializer: type[Strict]) -> Strict:
    """Making one copies all its fields, which takes longer than validating. It keeps nothing of what it sees."""
    return serializer()


def _validate(serializer: type[Strict], data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise InvalidRequest("body", "must be a JSON object.")
    try:
        return dict(_instance(serializer).run_validation(data))
    except ValidationError as error:
        problem: Any = error.detail
    path: list[str] = []
    while not isinstance(problem, str):
        name, problem = next(iter(problem.items())) if isinstance(problem, Mapping) else ("", problem[0])
        path += [str(name)] if name != "" else []
    raise InvalidRequest(path or "body", problem)
