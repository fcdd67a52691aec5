"""YAML read by what each key should hold, with its line for errors.

YAML's own guesses are left out of it: there `no` is false, `010` is 8, and the last duplicate key wins.
"""

import difflib
import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import yaml

from audit.sentences import printable
from core import limits
from core.errors import DomainError

_STANDARD = "tag:yaml.org,2002:"
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_STRAY_TAG = re.compile(r"!(?!!(?:str|int|float|bool|null)\s|<)")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MOST_VALUES = 1_000_000


class FileError(DomainError):
    code, status = "invalid_request", 400


@dataclass(frozen=True)
class Node:
    raw: yaml.Node
    path: str = ""

    @classmethod
    def parse(cls, data: bytes) -> "Node":
        try:
            root = yaml.compose(data, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            raise FileError(f"{line}this is not valid YAML: {error.problem}.{_hint(error)}") from None
        except yaml.reader.ReaderError as error:
            raise FileError(f"byte {error.position}: {error.reason}. Save the file as UTF-8 text.") from None
        except RecursionError:
            raise FileError("the file is nested too deeply.") from None
        if root is None:
            raise FileError("workspace: is required, but the file is empty.")
        _require_bounded(root)
        return cls(root)

    def error(self, problem: str) -> FileError:
        text = f"line {self.raw.start_mark.line + 1}: {self.path or 'the file'}: {problem}"
        # It quotes the file, and goes to a terminal.
        return FileError(printable(text))

    @property
    def is_null(self) -> bool:
        return self.raw.tag == f"{_STANDARD}null"

    def mapping(self, known: Collection[str] | None = None) -> dict[str, "Node"]:
        if not isinstance(self.raw, yaml.MappingNode):
            raise self.error("must be `key: value` pairs.")
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for raw_key, raw in self.raw.value:
            if raw_key.tag == f"{_STANDARD}merge":
                for source in raw.value if isinstance(raw, yaml.SequenceNode) else [raw]:
                    merged = Node(source, self.path).mapping(known) | merged
                continue
            key = Node(raw_key, self.path).text()
            path = f"{self.path}.{key}" if self.path else key
            if key in own:
                raise Node(raw_key, path).error("is given twice.")
            if known is not None and key not in known:
                raise Node(raw_key, path).error(f"is not a known key. {suggest(key, known)}")
            own[key] = Node(raw, path)
        return merged | own

    def items(self) -> list["Node"]:
        if not isinstance(self.raw, yaml.SequenceNode):
            raise self.error("must be a list, such as [a, b].")
        return [Node(raw, f"{self.path}[{index}]") for index, raw in enumerate(self.raw.value)]

    def text(self) -> str:
        if not isinstance(self.raw, yaml.ScalarNode):
            raise self.error("must be a single value. If it is text, put it in quotes.")
        if self._starts_with_a_stray_tag:
            raise self.error("starts with `!`, which YAML takes for a tag. Put it in quotes.")
        # JSON, which is YAML too, escapes an emoji as two halves.
        text = str(self.raw.value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if _UNSTORABLE.search(text):
            raise self.error("holds a character that cannot be stored.")
        return text

    @property
    def _starts_with_a_stray_tag(self) -> bool:
        """YAML silently drops the `!` of `! has(args.x)`, which would turn the condition around."""
        mark = self.raw.start_mark
        start = (mark.buffer or "")[mark.pointer : mark.pointer + 8]
        return not self.raw.tag.startswith(_STANDARD) or bool(_STRAY_TAG.match(start))

    def word(self) -> str:
        return self.text().strip()

    def whole(self) -> int:
        if not re.fullmatch(r"[-+]?([0-9]{1,18}|[0-9]{1,3}(_[0-9]{3}){1,5})(\.0{1,2})?", text := self.word()):
            raise self.error(f"must be a whole number, not {text!r}.")
        return int(text.partition(".")[0])

    def flag(self) -> bool:
        if (text := self.word().lower()) not in _FLAGS:
            raise self.error(f"must be true or false, not {text!r}.")
        return _FLAGS[text]

    def json(self) -> Any:
        if isinstance(self.raw, yaml.MappingNode):
            return {key: node.json() for key, node in self.mapping().items()}
        if isinstance(self.raw, yaml.SequenceNode):
            return [node.json() for node in self.items()]
        text = self.text()
        is_bare = isinstance(self.raw, yaml.ScalarNode) and self.raw.style is None
        if not is_bare or not is_literal(text):
            return None if self.is_null else text
        value = json.loads(text.lower())
        if isinstance(value, float) and not math.isfinite(value):
            raise self.error("is too large for a number. If it is text, put it in quotes.")
        return value


def is_literal(text: str) -> bool:
    """Whether, inside a schema or arguments, this is a number or a flag unless it is quoted."""
    return text.lower() in ("true", "false") or bool(_JSON_NUMBER.fullmatch(text))


def _require_bounded(root: yaml.Node) -> None:
    """Aliases and merges can make a small file unfold without end."""
    pending, count = [(root, 0)], 0
    while pending:
        raw, depth = pending.pop()
        if isinstance(raw, yaml.ScalarNode):
            count += len(raw.value) // 100
        else:
            children = raw.value if isinstance(raw, yaml.SequenceNode) else [x for pair in raw.value for x in pair]
            pending += [(child, depth + 1) for child in children]
            count += len(children)
        if depth > limits.NESTING:
            raise Node(raw).error("is nested too deeply, or an alias refers to itself.")
        if count > _MOST_VALUES:
            raise Node(raw).error("is too large once its aliases are written out.")


def _hint(error: yaml.MarkedYAMLError) -> str:
    said = f"{error.context} {error.problem}"
    text = (error.problem_mark and error.problem_mark.buffer) or ""
    if found := re.search(r"(^|[:-]) *\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        return f" Line {line} has a no-break space, as pasted text often does: type a plain one."
    if "alias" in said:
        return ' Put a pattern that starts with * in quotes: "*".'
    if "'\\t'" in said:
        return " Use spaces, not tabs."
    return " Put text that holds `: ` in quotes." if "mapping values are not allowed" in said else ""


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."
