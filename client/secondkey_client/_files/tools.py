"""The five file tools. Each plans its change as a diff, and once approved makes only that change."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import Any, NoReturn, ParamSpec
from weakref import WeakKeyDictionary

from .._base.errors import ConfigurationError, InvalidCall
from .._client import BaseRun, entered_runs
from .._decorator import gated
from .._execution.snapshots import ABSENT, Snapshot, change, preconditions, replaced
from .._protocol.plans import Plan, planners
from .root import Root, normalised

P = ParamSpec("P")


class _CannotApply(Exception):
    """The call cannot work on the files as they stand."""

    def __init__(self, arguments: dict[str, Any], reason: str) -> None:
        super().__init__(reason)
        self.arguments = arguments


class Files:
    """Gated tools over the files below `root`: the agent's own folder or, with `group`, one that a group shares."""

    def __init__(self, root: str | os.PathLike[str], *, group: str | None = None) -> None:
        if group is not None and not (isinstance(group, str) and group):
            raise ConfigurationError(f"group must be a name, not {group!r}.")
        plans = _Plans(Root(root), {"kind": "group", "group": group} if group else {"kind": "agent"})
        self.read_file = _tool(plans.read_file, plans.scope)
        self.write_file = _tool(plans.write_file, plans.scope)
        self.edit_file = _tool(plans.edit_file, plans.scope)
        self.move_file = _tool(plans.move_file, plans.scope)
        self.delete_file = _tool(plans.delete_file, plans.scope)


def _tool(planner: Callable[P, Plan], scope: Mapping[str, str]) -> Callable[P, str]:
    @wraps(planner)
    def tool(*args: P.args, **kwargs: P.kwargs) -> str:
        raise ConfigurationError("A file tool acts only through run.call, or when called inside a run's block.")

    # Frameworks describe a tool to the model from these, and the model gets text, not the plan.
    tool.__annotations__ = {**planner.__annotations__, "return": str}
    vars(tool)["__signature__"] = inspect.signature(planner).replace(return_annotation=str)
    planners[tool] = partial(_plan_or_refusal, planner, scope)
    return gated(tool)


def _plan_or_refusal(planner: Callable[..., Plan], scope: Mapping[str, str], /, **given: object) -> Plan:
    try:
        return planner(**given)
    except _CannotApply as objection:
        arguments, reason = objection.arguments, str(objection)

    # With no preconditions to state, a request from when the call could still work goes stale.
    return Plan(function=partial(_refuse, reason), arguments=arguments, scope=scope, objection=reason)


def _refuse(reason: str, /, **_: object) -> NoReturn:
    raise InvalidCall(reason)


class _Plans:
    """The docstrings are the tools' descriptions, for a model to read."""

    def __init__(self, root: Root, scope: Mapping[str, str]) -> None:
        self._root = root
        self.scope = {**scope, "root": root.path}
        self._known_by_run: WeakKeyDictionary[BaseRun, dict[str, str]] = WeakKeyDictionary()

    def read_file(self, path: str) -> Plan:
        """Return the content of a text file."""
        path = normalised(path)
        self._snapshot(path, {"path": path})
        # A reviewer may edit this call, so it reads the path of its grant.
        return Plan(function=partial(self._read, self._known()), arguments={"path": path}, scope=self.scope)

    def write_file(self, path: str, content: str) -> Plan:
        """Create a text file, or replace all of its content."""
        path = normalised(path)
        _require_text(content=content)
        arguments = {"path": path, "content": content}
        return self._rewrite(arguments, self._snapshot(path, arguments), content, f"Wrote {path}.", is_known=True)

    def edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> Plan:
        """Replace old_text, which must be in the file exactly once unless replace_all is true."""
        path = normalised(path)
        _require_text(old_text=old_text, new_text=new_text)
        if not old_text:
            raise InvalidCall(f"{path!r} cannot be edited: the text to replace is empty.")
        if not isinstance(replace_all, bool):
            raise InvalidCall("replace_all must be true or false.")
        arguments = {"path": path, "old_text": old_text, "new_text": new_text, "replace_all": replace_all}
        before = self._snapshot(path, arguments)
        is_known = self._known().get(path) == before.fingerprint
        try:
            content = replaced(before.text(), old_text, new_text, everywhere=replace_all)
        except ValueError as error:
            reason = f"{path!r} cannot be edited: {error}."
            if is_known or not before.exists:
                raise _CannotApply(arguments, reason) from None
            # A refusal here would let the agent guess its way through a file that policy keeps from it. So the call
            # goes to the gate like any other, as a diff with no change, and gives the reason only once released.
            return self._plan(arguments, {path: (before, before)}, partial(_refuse, reason), "")
        return self._rewrite(arguments, before, content, f"Edited {path}.", is_known=is_known)

    def move_file(self, source: str, destination: str) -> Plan:
        """Move or rename a file. The destination must not exist."""
        source, destination = normalised(source), normalised(destination)
        arguments = {"source": source, "destination": destination}
        moved = self._snapshot(source, arguments)
        if not moved.exists:
            raise _CannotApply(arguments, f"{source!r} cannot be moved: it does not exist.")
        if self._snapshot(destination, arguments).exists:
            raise _CannotApply(arguments, f"{source!r} cannot be moved: {destination!r} exists already.")
        return self._plan(
            arguments,
            {source: (moved, ABSENT), destination: (ABSENT, moved)},
            lambda: self._root.move(source, destination, expected=moved),
            f"Moved {source} to {destination}.",
        )

    def delete_file(self, path: str) -> Plan:
        """Delete one file."""
        path = normalised(path)
        before = self._snapshot(path, {"path": path})
        if not before.exists:
            raise _CannotApply({"path": path}, f"{path!r} cannot be deleted: it does not exist.")
        sides = {path: (before, ABSENT)}
        return self._plan({"path": path}, sides, lambda: self._root.delete(path, expected=before), f"Deleted {path}.")

    def _snapshot(self, path: str, arguments: dict[str, Any]) -> Snapshot:
        try:
            return self._root.snapshot(path)
        except OSError as error:
            raise _CannotApply(arguments, f"{path[:200]!r} cannot be used: {error.strerror or error}.") from None

    def _known(self) -> dict[str, str]:
        """By path, the fingerprint of each content that the enclosing run has read or written whole."""
        runs = entered_runs.get()
        return self._known_by_run.setdefault(runs[-1], {}) if runs else {}

    def _read(self, known: dict[str, str], /, path: str) -> str:
        snapshot = self._root.snapshot(path)
        try:
            text = snapshot.text()
        except ValueError as error:
            raise OSError(f"{path!r} cannot be read: {error}.") from None
        known[path] = snapshot.fingerprint
        return text

    def _rewrite(self, arguments: dict[str, Any], before: Snapshot, content: str, done: str, *, is_known: bool) -> Plan:
        path, encoded = arguments["path"], content.encode()
        after, known = Snapshot.of_bytes(encoded), self._known()

        def write() -> None:
            self._root.write(path, encoded, expected=before)
            if is_known:
                known[path] = after.fingerprint

        return self._plan(arguments, {path: (before, after)}, write, done)

    def _plan(
        self,
        arguments: dict[str, Any],
        sides: Mapping[str, tuple[Snapshot, Snapshot]],
        act: Callable[[], None],
        done: str,
    ) -> Plan:
        # The server lets nobody edit a call that has changes, so the granted arguments are the planned ones.
        def function(**granted: object) -> str:
            if granted != arguments:
                raise InvalidCall("The granted arguments are not those of the diff, so nothing was done.")
            act()
            return done

        return Plan(
            function=function,
            arguments=arguments,
            scope=self.scope,
            changes=[change(path, *pair) for path, pair in sides.items()],
            preconditions=preconditions({path: before for path, (before, _) in sides.items()}, self._root.snapshot),
        )


def _require_text(**values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, str):
            raise InvalidCall(f"{name} must be a string, not of type {type(value).__name__}.")
