"""Tells source code from a secret: in `self.password = password` the value is a variable, and hides nothing."""

import re
from functools import cached_property

from approvals.previews.names import secret_kind
from approvals.previews.values import looks_random

_EXPRESSION = re.compile(
    r"(?P<head>[A-Za-z_]\w{0,80}+)(?P<tail>(?:\??\.[A-Za-z_]\w{0,80}+){0,8}+)(?=[\s,;)\[\]}<]|[:!?]\s|\Z)"
)
# A bracket that opens an expression, such as a comprehension or a value on the next line.
_OPENING = re.compile(r"[(\[{]++[ \t]*+(?:\r?\n|[A-Za-z_][\w.]{0,80}+(?:[(\[]|, | for ))")
# Parameters, arguments, assignments, imports and definitions.
_BOUND = re.compile(
    r"(?:[(,]\s{0,40}+\*{0,2}(?=\w++(?:[,)=]|: | = | in ))|\n[ \t]*+(?=\w++(?: = |, \w))"
    r"|\b(?:for|as|import|class|def|const|let|var|type|interface) (?:\{ )?)([A-Za-z_]\w*+)"
)
_DECLARES = re.compile(r"(?:@|\b(?:self|this|cls)\.|\b(?:const|let|var|val|final|String|string) )\Z")
_TYPES = frozenset({"str", "bytes", "dict", "list", "tuple", "object", "number", "boolean", "String", "SecretStr"})
_ANNOTATES = re.compile(r" \| \w| = |\[[A-Za-z\]\"]|<[A-Za-z]")
_CONTINUES = re.compile(r" (?:(?:or|and|if|in|is|not|\|\||&&|\?\??|\+) )")
_ENDS_AN_ITEM = re.compile(r",|\s{0,80}+[)}]")


class SourceCode:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _variables(self) -> set[str]:
        """Each of these is visible where it is bound, so masking it elsewhere would protect nothing."""
        return set(_BOUND.findall(self._text))

    def is_expression(self, name_start: int, name: str, separator: str, start: int) -> bool:
        """Whether the unquoted value at `start` is code. `separator` is all that lies between it and its name."""
        text = self._text
        if _OPENING.match(text, start):
            return True
        if not (value := _EXPRESSION.match(text, start)) or looks_random(value[0]):
            return False
        lead, end = text[max(0, name_start - 100) : name_start], value.end()
        if _DECLARES.search(lead[-8:]) or any(map(secret_kind, value["tail"].split("."))):
            return True
        is_item = _ENDS_AN_ITEM.match(text, end)
        is_known = value["head"] in self._variables or value["head"] in _TYPES
        if separator == "=":
            # A keyword argument, unlike an environment variable, follows a bracket, a comma or an indent.
            return bool(is_item and lead.endswith(("(", ", ", "  ", "\t")) and (is_known or value[0] == name))
        if is_known:
            return True
        if "=" in separator:
            return value[0] == name.lstrip("_") or bool(_CONTINUES.match(text, end) and "_" in value[0])
        if value[0][0].isupper() and value[0].isalpha() and _ANNOTATES.match(text, end):
            return True
        if value[0].lower() == name.lower():
            return bool(is_item)
        # In JSON a string has quotes, so after a quoted key a bare word is a variable.
        return bool(is_item and separator[0] in "\"'" and value[0].replace("_", "").isalpha())
