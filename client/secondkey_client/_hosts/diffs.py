"""Builds the diff and the preconditions for a call that writes files."""

from typing import Any

from .._base.errors import InvalidCall
from .._base.record import Record
from .._execution.snapshots import Snapshot, change, preconditions
from .adapter import Adapter, Files


class FileDiff(Record):
    #: The fields that the call's proposal gains.
    fields: dict[str, Any]
    #: The fingerprints of the files that the diff shows as the result.
    expected: str | None = None


def describe(host: Adapter) -> FileDiff:
    fields: dict[str, Any] = {}
    try:
        before = {path: _read(path) for path in host.written_paths()}
        if not before:
            return FileDiff({})
        fields["preconditions"] = preconditions(before, _Rereader(host, list(before)))
        after = host.predict(before)
    except InvalidCall:
        raise
    except ValueError as error:
        # The host may match more loosely than is known here, so the edit may still work.
        reason = f"No diff could be made for this file: {error}. Judge the call by its arguments."
        return FileDiff({**fields, "reason": reason})
    changes = [change(path, before[path], after[path]) for path in before if before[path].exists or after[path].exists]
    return FileDiff({**fields, "changes": changes}, _fingerprints(after))


def files_match(host: Adapter, expected: str) -> bool:
    try:
        return _fingerprints({path: Snapshot.of_file(path) for path in host.written_paths()}) == expected
    except (OSError, ValueError):
        return False


def _fingerprints(files: Files) -> str:
    return " ".join(files[path].fingerprint for path in sorted(files))


def _read(path: str) -> Snapshot:
    try:
        return Snapshot.of_file(path)
    except OSError as error:
        raise InvalidCall(f"{path!r} cannot be shown to a reviewer: {error.strerror or error}.") from None


class _Rereader(Record):
    """Reads a file at the claim. The paths are resolved again, as a link on the way may have been changed."""

    host: Adapter
    paths: list[str]

    def __call__(self, path: str) -> Snapshot:
        try:
            # One changed precondition makes the call stale, so the first file answers for all the paths.
            is_same_place = path != self.paths[0] or self.host.written_paths() == self.paths
        except ValueError:
            is_same_place = False
        if not is_same_place:
            raise OSError("a path now leads somewhere else")
        return Snapshot.of_file(path)
