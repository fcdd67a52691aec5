"""Serializer fields that take exactly one JSON type. DRF's own would turn `5` into "5" and "yes" into true."""

import base64
from datetime import UTC, datetime
from typing import Any, cast

from django.core.validators import ProhibitNullCharactersValidator, validate_email
from django.utils.dateparse import parse_datetime
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.fields import empty
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from core import json_size, limits
from core.errors import TooLarge
from workspaces import validators


class Strict(serializers.Serializer[Any]):
    """An object with no unknown fields. An optional field that is null counts as left out."""

    def run_validation(self, data: Any = None) -> dict[str, Any]:
        """Stops at the first fault, which is all that an answer names, and so takes half of DRF's time."""
        if data is None:
            self.fail("null")
        if not isinstance(data, dict):
            raise ValidationError({"": "must be a JSON object."})
        fields, valid = self.fields.fields, {}
        if unknown := [name for name in data if name not in fields]:
            raise ValidationError({unknown[0]: f"is not a known field. The fields are: {', '.join(fields)}."})
        for name, field in fields.items():
            if field.required or data.get(name) is not None:
                try:
                    valid[name] = field.run_validation(data.get(name, empty))
                except ValidationError as error:
                    raise ValidationError({name: error.detail}) from None
            elif (default := field.default) is not empty:
                valid[name] = default() if callable(default) else default
        return cast("dict[str, Any]", self.validate(valid))


class Text(serializers.CharField):
    """Any string, exactly as it was sent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **{"allow_blank": True, **options})
        prohibitions = (ProhibitNullCharactersValidator, ProhibitSurrogateCharactersValidator)
        self.validators = [each for each in self.validators if not isinstance(each, prohibitions)]

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("must be a string.")
        return data


class Identifier(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_blank=False, max_length=limits.ID_CHARS, **options)
        self.validators.append(validators.identifier)


@extend_schema_field({"type": "string", "format": "email", "maxLength": 254})
class Email(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_blank=False, max_length=254, **options)
        self.validators += [validators.identifier, validate_email]

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).lower()


class Items(serializers.ListField):
    """A list whose length is checked before its entries are."""

    def run_child_validation(self, data: list[Any]) -> Any:
        if self.max_length is not None and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().run_child_validation(data)


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"must be one of: {', '.join(self.choices)}.")
        return data


class Whole(serializers.IntegerField):
    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int and not (isinstance(data, float) and data.is_integer()):
            raise ValidationError("must be a whole number.")
        return int(data)


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("must be true or false.")
        return data


class Time(serializers.DateTimeField):
    def to_internal_value(self, data: Any) -> datetime:
        try:
            moment = parse_datetime(data.upper()) if isinstance(data, str) else None
            if moment and moment.tzinfo and 1970 <= moment.year < 9999:
                return moment.astimezone(UTC)
        except ValueError:
            pass
        raise ValidationError("must be an RFC 3339 time with a zone, such as 2030-01-31T12:00:00Z.")


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class Strings(serializers.Field[Any, Any, Any, Any]):
    """An object of strings."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict) or not all(isinstance(value, str) for value in data.values()):
            raise ValidationError("must be an object of strings.")
        return within(limits.ARGUMENTS_BYTES, str(self.field_name), data)


@extend_schema_field({"type": "object", "additionalProperties": True})
class Arguments(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError("must be an object.")
        return within(limits.ARGUMENTS_BYTES, "arguments", data)


@extend_schema_field({})
class Result(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> Any:
        return within(limits.RESULT_BYTES, "result", data)


_BINARY = {"type": "object", "required": ["base64"], "properties": {"base64": {"type": "string", "format": "byte"}}}


@extend_schema_field({"oneOf": [{"type": "string"}, _BINARY]})
class Side(serializers.Field[Any, Any, Any, Any]):
    """A file's content before or after a change."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, str):
            size = len(data.encode())
        elif isinstance(data, dict) and set(data) == {"base64"} and isinstance(data["base64"], str):
            try:
                size = len(base64.b64decode(data["base64"], validate=True))
            except ValueError:
                raise ValidationError("is not valid base64.") from None
        else:
            raise ValidationError('must be text, {"base64": "..."}, or null for no file.')
        if size > limits.CHANGE_SIDE_BYTES:
            raise TooLarge(f"changes.{self.field_name}", limits.CHANGE_SIDE_BYTES)
        return data


def within(limit: int, name: str, value: Any) -> Any:
    if json_size.exceeds(value, limit):
        raise TooLarge(name, limit)
    return value
