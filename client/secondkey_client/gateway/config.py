"""Loads the gateway service's configuration file, and the secrets in the variables that it names."""

import os
import re
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path
from typing import NoReturn

from .._base.errors import ConfigurationError
from .._base.redaction import one_line
from .._http.settings import is_http_url
from . import config_file
from .config_file import KeySection, UpstreamSection
from .targets import Endpoint, Program, Target
from .upstream import Upstream

_MIN_KEY_LENGTH = 16


@dataclass(frozen=True)
class Key:
    name: str
    secret: str = field(repr=False)
    token: str = field(repr=False)
    upstreams: list[Upstream]
    runtime: str | None


class Config:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._file = config_file.parse(path.read_bytes())
        except OSError as error:
            raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
        except config_file.Invalid as error:
            self._refuse(*error.args)
        self.origins = {each.lower().removesuffix("/") for each in self._file.allowed_origins}
        self.hold_seconds = self._file.hold_seconds
        self._require_distinct("upstreams", "name", [each.name for each in self._file.upstreams])
        self.upstreams = [
            Upstream(
                each.name,
                self._target(f"upstreams[{index}]", each),
                f"{each.name}__" if each.prefix is None else each.prefix,
                each.questions,
                offered="questions" in each.model_fields_set or not self._is_shared_program(each),
            )
            for index, each in enumerate(self._file.upstreams)
        ]
        for one, other in permutations(self.upstreams, 2):
            if one.prefix.startswith(other.prefix):
                self._refuse("upstreams", f"the prefix of {one.name} begins with that of {other.name}")

    def keys(self) -> list[Key]:
        if not self._file.keys:
            self._refuse("keys", "at least one is required, as the gateway does not listen without a key")
        keys = [self._key(f"keys[{index}]", each) for index, each in enumerate(self._file.keys)]
        self._require_distinct("keys", "name", [each.name for each in keys])
        self._require_distinct("keys", "key", [each.secret for each in keys])
        if {each.secret for each in keys} & {each.token for each in keys}:
            self._refuse("keys", "a key must not be a runner's token, which agents are not to hold")
        return keys

    def _is_shared_program(self, upstream: UpstreamSection) -> bool:
        keys = [key for key in self._file.keys if upstream.name in self._reached_by(key)]
        return upstream.command is not None and len(keys) > 1

    def _reached_by(self, key: KeySection) -> list[str]:
        return key.upstreams if "upstreams" in key.model_fields_set else [each.name for each in self._file.upstreams]

    def _key(self, place: str, key: KeySection) -> Key:
        secret = self._word(f"{place}.key_env", key.key_env)
        if len(secret) < _MIN_KEY_LENGTH:
            self._refuse(f"{place}.key_env", f"{key.key_env} must hold at least {_MIN_KEY_LENGTH} characters")
        known = {each.name: each for each in self.upstreams}
        names = dict.fromkeys(self._reached_by(key))
        for name in names.keys() - known:
            self._refuse(f"{place}.upstreams", f"there is no upstream {name}")
        token = self._word(f"{place}.token_env", key.token_env)
        return Key(key.name, secret, token, [known[name] for name in names], key.runtime)

    def _target(self, place: str, upstream: UpstreamSection) -> Target:
        if (upstream.command is None) == (upstream.url is None):
            self._refuse(place, "needs either command or url")
        others = {"token_env", "headers_env"} if upstream.command else {"cwd", "env", "pass_env"}
        for name in others & upstream.model_fields_set:
            self._refuse(f"{place}.{name}", f"does not go with {'command' if upstream.command else 'url'}")
        ours = {"SECONDKEY_TOKEN", *(name for key in self._file.keys for name in (key.key_env, key.token_env))}
        for name in ours & {upstream.token_env, *upstream.pass_env, *upstream.headers_env.values()}:
            self._refuse(place, f"{name} is the gateway's own secret, which no upstream may have")

        if upstream.command:
            passed = {name: self._variable(f"{place}.pass_env", name) for name in upstream.pass_env}
            folder = self._path.resolve().parent / (upstream.cwd or "")
            return Program(upstream.command, str(folder), upstream.env | passed)
        if not is_http_url(url := upstream.url or ""):
            self._refuse(f"{place}.url", "must be an http or https address with no user name")
        headers = {name: self._line(f"{place}.headers_env", each) for name, each in upstream.headers_env.items()}
        if upstream.token_env:
            headers["Authorization"] = f"Bearer {self._word(f'{place}.token_env', upstream.token_env)}"
        return Endpoint(url, headers)

    def _variable(self, place: str, name: str) -> str:
        if not os.environ.get(name, "").strip():
            self._refuse(place, f"the variable {name} is not set")
        return os.environ[name]

    def _line(self, place: str, name: str) -> str:
        if not re.fullmatch(r"[ -~]+", value := self._variable(place, name).strip()):
            self._refuse(place, f"{name} holds a character that no header can")
        return value

    def _word(self, place: str, name: str) -> str:
        if " " in (value := self._line(place, name)):
            self._refuse(place, f"{name} holds a space")
        return value

    def _require_distinct(self, place: str, what: str, values: list[str]) -> None:
        if len(set(values)) < len(values):
            self._refuse(place, f"two have the same {what}")

    def _refuse(self, place: str, problem: str) -> NoReturn:
        raise ConfigurationError(one_line(f"{self._path}: {place}: {problem}.")) from None
