"""Cuts an upstream's JSON Schema down to what Secondkey can enforce, for a drafted workspace file."""

import copy
import json
import re
from typing import Any, NoReturn

import jsonschema_rs

# Under these keywords, a part that accepts more can make the whole accept less.
_INVERTING = re.compile(r'"(not|oneOf|if|maxContains)":')


def enforceable(schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A schema that accepts at least what this one does, and what had to be left out of it."""
    schema, left_out = copy.deepcopy(schema), []
    while (path := _first_fault(schema)) is not None:
        if path[-1:] == ["pattern"] and not _INVERTING.search(json.dumps(schema)):
            holder = schema
            for step in path[:-1]:
                holder = holder[step]
            del holder["pattern"]
            left_out.append(f"the pattern of {'.'.join(map(str, path[:-1]))}")
        elif len(path) > 1 and path[0] == "properties" and schema["properties"].get(path[1], {}) != {}:
            schema["properties"][path[1]] = {}
            left_out.append(f"the schema of the argument {path[1]}")
        else:
            return {"type": "object"}, ["its whole schema"]
    return schema, left_out


def _first_fault(schema: dict[str, Any]) -> list[Any] | None:
    """Where the server's validator, which this is, finds the schema wrong. Empty if it cannot say where."""
    try:
        if "\\u0000" in json.dumps(schema, allow_nan=False):
            return []
        jsonschema_rs.validator_for(schema, retriever=_never_fetch)
    except jsonschema_rs.ValidationError as error:
        return list(error.instance_path) if _exists(schema, error.instance_path) else []
    except (TypeError, ValueError, RecursionError):
        return []
    return None


def _exists(value: Any, path: list[Any]) -> bool:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return False
    return True


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a $ref must point inside the schema")
