"""`Record`, which takes the place of a frozen dataclass in the modules that the coding agents' hook imports.

The hook starts twice for each tool call. Importing `dataclasses`, and the code that it generates for each class,
would add a third to that time. A `NamedTuple` is quick too, but its `repr` shows every field, and code that meets one
in a tool's result takes it for a sequence.
"""

from typing import Any, ClassVar, NoReturn, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Record:
    """Its fields are its annotated names. They are left out of its `repr`, as many hold a token or a call's content."""

    _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls._defaults = {name: getattr(cls, name) for name in cls.__annotations__ if hasattr(cls, name)}

    def __init__(self, *values: Any, **named: Any) -> None:
        names = type(self).__annotations__
        fields = self._defaults | dict(zip(names, values, strict=False), **named)
        if fields.keys() != names.keys() or len(values) > len(names):
            raise TypeError(f"{type(self).__name__} has the fields {', '.join(names)}.")
        vars(self).update(fields)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed.")
