"""Tells source code from a secret: in `self.password = password` the value is a variable, and hides nothing.

An unquoted value in an `.env`, INI or YAML file can be any word. So a word counts as code only where the syntax around
it is that of a program.
"""

import re
from functools import cached_property

from approvals.previews.names import secret_kind
from approvals.previews.values import looks_random

_EXPRESSION = re.compile(
    r"(?P<head>[A-Za-z_]\w{0,80}+)(?P<tail>(?:\??\.[A-Za-z_]\w{0,80}+){0,8}+)(?=[\s,;)\[\]}<]|[:!?]\s|\Z)"
)
# A bracket that opens an expression, such as a comprehension or a value on the next line.
_OPENING = re.compile(r"[(\[{]++[ \t]*+(?:\r?\n|[A-Za-z_][\w.]{0,80}+(?:[(\[]|, | for ))")
# YAML tags that say where a value comes from.
_YAML_REFERENCE = re.compile(r"!(?:Ref|GetAtt|ImportValue|secret|vault) ")
_SQL_PARAMETER = re.compile(r"[:@]([A-Za-z_]{1,64}+)(?=[\s,;)\"']|\Z)")
_PHP_VARIABLE = re.compile(r"\$[A-Za-z_]")
_BLOCK = re.compile(r"\b(?:if|elif|while|except|class) [^\n]*\Z")
_STATEMENT = re.compile(r"(?:return|raise|yield)\b|(?:pass|continue|break)(?=[\r\n]|\Z)")
# Parameters, arguments, assignments, loops, imports and definitions.
_BOUND = re.compile(
    r"(?:[(,]\s{0,40}+\*{0,2}(?=\w++(?:[,)=]|: | = | in ))|\n[ \t]*+(?=\w++(?: = |, \w))"
    r"|for (?=\w++(?:,| in ))|as (?=\w++[:,])"
    r"|(?:import|class|def|const|let|var|type|interface) (?:\{ )?)([A-Za-z_]\w*+)"
)
_DECLARES = re.compile(r"(?:(?<!\w)@|\b(?:self|this|cls)\.|\b(?:const|let|var|val|final|String|string|lambda) )\Z")
_TYPES = frozenset({"str", "bytes", "dict", "list", "tuple", "object", "number", "boolean", "String", "SecretStr"})
_ANNOTATES = re.compile(r" \| [A-Za-z]| = |\[[A-Za-z\]\"]|<[A-Za-z][\w, <]{0,80}+>")
_CONTINUES = re.compile(r" (?:(?:or|and|if|in|is|not|\|\||&&|\?\??|\+) )")
_ENDS_LIKE_CODE = re.compile(r"[,;]|\[[\w\"']{1,80}+\]|\s{0,80}+[)}]")


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


class SourceCode:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _variables(self) -> set[str]:
        return {each[1] for each in _BOUND.finditer(self._text)}

    def is_expression(self, name_start: int, name: str, separator: str, start: int) -> bool:
        """Whether the unquoted value at `start` is code. `separator` is all that lies between it and its name."""
        text = self._text
        lead = text[max(0, name_start - 100) : name_start]
        if _OPENING.match(text, start) or _YAML_REFERENCE.match(text, start):
            return True
        if parameter := _SQL_PARAMETER.match(text, start):
            return not name.isupper() and _letters(parameter[1]).endswith(_letters(name))
        if _PHP_VARIABLE.match(text, start):
            return lead.endswith(("$", "->"))
        if not (value := _EXPRESSION.match(text, start)) or looks_random(value[0]):
            return False
        if _DECLARES.search(lead[-8:]):
            return True
        # An attribute of the same name, as in `token = response.access_token`.
        if separator != "=" and value["tail"] and _letters(value["tail"]).endswith(_letters(name)):
            return True
        if separator == "=":
            return self._is_keyword_argument(lead, value)
        if "=" in separator:
            return self._is_assigned(name, value, to_a_member=lead.endswith((".", "->")) or "]" in separator)
        return bool(_STATEMENT.match(text, start) and _BLOCK.search(lead)) or self._is_type_or_entry(separator, value)

    def _ends_like_code(self, value: re.Match[str]) -> bool:
        return _ENDS_LIKE_CODE.match(self._text, value.end()) is not None

    def _is_variable(self, value: re.Match[str]) -> bool:
        return any(map(secret_kind, value[0].split("."))) or value["head"] in self._variables

    def _is_keyword_argument(self, lead: str, value: re.Match[str]) -> bool:
        """`name=value`. Unlike an environment variable, a keyword argument follows a bracket, a comma or an indent."""
        in_a_call = self._ends_like_code(value) or _CONTINUES.match(self._text, value.end())
        return lead.endswith(("(", ", ", "  ", "\t")) and bool(in_a_call) and self._is_variable(value)

    def _is_assigned(self, name: str, value: re.Match[str], *, to_a_member: bool) -> bool:
        """`name = value`"""
        continues = _CONTINUES.match(self._text, value.end())
        ends_like_code = self._ends_like_code(value)
        if value[0] == name:
            return bool(to_a_member or continues or ends_like_code)
        if _letters(name) in map(_letters, value[0].split(".")) or (continues and "_" in value[0]):
            return True
        return self._is_variable(value) if ends_like_code else value["head"] in self._variables

    def _is_type_or_entry(self, separator: str, value: re.Match[str]) -> bool:
        """`name: value`"""
        end = value.end()
        if value["head"] in _TYPES or (
            value[0][0].isupper() and value[0].isalpha() and _ANNOTATES.match(self._text, end)
        ):
            return True
        if not self._ends_like_code(value):
            # The type of a field, which the file defines or imports.
            return bool(value[0][0].isupper() or value["tail"]) and value["head"] in self._variables
        # In JSON a string has quotes, so after a quoted key a bare word is a variable.
        return self._is_variable(value) or (separator[0] in "\"'" and value[0].replace("_", "").isalpha())
