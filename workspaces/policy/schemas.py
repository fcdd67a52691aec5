"""JSON Schemas for a tool's arguments."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import jsonschema_rs

from core.text import storable
from workspaces.policy import sandbox

# A reference can recurse, and a pattern that looks around or refers back is matched by backtracking.
_MAY_BE_COSTLY = re.compile(r'"\$\w*[rR]ef"|"unevaluated|\(\?(?!:)|\\[1-9kbB]')
# A key is quoted whole or not at all, as part of a token would not be recognised and masked.
_LONGEST_KEY = 100
_MOST_KEYS = 5


class Violation(NamedTuple):
    """`text` quotes no value, but it does quote `keys` from the call. Mask those before it is shown or stored."""

    text: str
    keys: tuple[str, ...] = ()


def check(schema: Any) -> None:
    """Raise ValueError, with the reason, unless this is a schema that can be applied."""
    if not isinstance(schema, dict):
        raise ValueError('A schema is an object, such as {"type": "object"}.')
    try:
        text = json.dumps(schema, allow_nan=False, ensure_ascii=False)
        if "\\u0000" in text:
            raise ValueError("it holds a NUL character")
        _validator(text)
    except jsonschema_rs.ValidationError as error:
        raise ValueError(f"Not a valid JSON Schema: {_describe(error).text}.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"Not a valid JSON Schema: {error}.") from None


def violation(schemas: Iterable[str], arguments: dict[str, Any]) -> Violation | None:
    """The first thing wrong with the arguments. Each schema is JSON text."""
    for schema in schemas:
        cheap = not _MAY_BE_COSTLY.search(schema) and sandbox.is_small(arguments)
        try:
            if found := _validate(schema, arguments) if cheap else sandbox.run(_validate, schema, arguments):
                return found
        except sandbox.TooCostly:
            return Violation("checking them against the tool's schema takes too much time or memory")
    return None


def _validate(schema: str, arguments: dict[str, Any]) -> Violation | None:
    try:
        _validator(schema).validate(arguments)
    except jsonschema_rs.ValidationError as error:
        return _describe(error)
    return None


@lru_cache(maxsize=1024)
def _validator(schema: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(json.loads(schema), mask="the value", retriever=_never_fetch)


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a $ref must point inside the schema")


def _describe(error: jsonschema_rs.ValidationError) -> Violation:
    path, named = [_quotable(str(key)) for key in error.instance_path], []
    kinds = jsonschema_rs.ValidationErrorKind
    if isinstance(error.kind, kinds.AdditionalProperties | kinds.UnevaluatedProperties):
        unexpected = error.kind.unexpected
        named = [_quotable(key) for key in unexpected[:_MOST_KEYS]]
        listed = ", ".join(f"'{key}'" for key in named)
        more = f" and {len(unexpected) - len(named)} more" if len(unexpected) > len(named) else ""
        message = f"Additional properties are not allowed ({listed}{more} {'were' if named[1:] else 'was'} unexpected)"
    elif isinstance(error.kind, kinds.PropertyNames):
        named = [_quotable(str(error.kind.error.instance))]
        message = storable(error.kind.error.message, 500).replace("the value", f"the key '{named[0]}'", 1)
    else:
        message = storable(error.message, 500)
    return Violation(f"{'.'.join(path)}: {message}" if path else message, (*path, *named))


def _quotable(key: str) -> str:
    return storable(key) if len(key) <= _LONGEST_KEY else f"(a key of {len(key)} characters)"
