"""File operations that cannot leave a root folder.

Each path is walked one open folder at a time, following no link, and the last step is made relative to the open
folder. So a link that is swapped in between a check and an action leads nowhere.
"""

import os
import posixpath
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._base.errors import ConfigurationError, InvalidCall
from .._execution.snapshots import ABSENT, Snapshot


def normalised(path: object) -> str:
    """The one spelling of a path below a root, which is what policy and reviewers see."""
    if not isinstance(path, str) or "\0" in path:
        raise InvalidCall("A path must be a string with no NUL character.")
    clean = posixpath.normpath(path)
    if posixpath.isabs(clean):
        raise InvalidCall(f"{path[:200]!r} is an absolute path. Give a path relative to the root folder.")
    if clean == ".":
        raise InvalidCall(f"{path[:200]!r} is the root folder itself. Name a file in it.")
    if clean.partition("/")[0] == "..":
        raise InvalidCall(f"{path[:200]!r} leads out of the root folder.")
    return clean


class Root:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if os.open not in os.supports_dir_fd:
            raise ConfigurationError("The file tools need a POSIX system, such as Linux or macOS.")
        # An empty string, as from a variable that is not set, would resolve to the current folder.
        if not os.path.isdir(folder):
            raise ConfigurationError(f"The root of the file tools must be a folder, and {str(folder)!r} is not one.")
        self.path = os.path.realpath(folder)

    def snapshot(self, path: str) -> Snapshot:
        try:
            with self._parent(path) as (folder, name):
                return Snapshot.of_file(name, folder=folder)
        except FileNotFoundError:
            return ABSENT

    def write(self, path: str, content: bytes, *, expected: Snapshot) -> None:
        """Readers see the old content or the new, never a part, and a failure leaves the old."""
        with self._parent(path, create=True) as (folder, name):
            draft = f".secondkey-{secrets.token_hex(8)}"
            old = os.stat(name, dir_fd=folder, follow_symlinks=False) if expected.exists else None
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder)
            try:
                with open(descriptor, "wb") as file:
                    file.write(content)
                    file.flush()
                    if old:
                        with suppress(PermissionError):
                            os.fchown(descriptor, old.st_uid, old.st_gid)
                        os.fchmod(descriptor, old.st_mode & 0o777)
                    os.fsync(descriptor)
                _require(expected, folder, name)
                if old:
                    os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
                else:
                    _move_to_new(folder, draft, folder, name)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)
            os.fsync(folder)

    def move(self, source: str, destination: str, *, expected: Snapshot) -> None:
        with self._parent(source) as (folder, name):
            _require(expected, folder, name)
            with self._parent(destination, create=True) as (new_folder, new_name):
                _move_to_new(folder, name, new_folder, new_name)

    def delete(self, path: str, *, expected: Snapshot) -> None:
        with self._parent(path) as (folder, name):
            _require(expected, folder, name)
            os.unlink(name, dir_fd=folder)

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *steps, name = normalised(path).split("/")
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if os.path.realpath(self.path) != self.path or not os.path.samestat(os.fstat(folder), os.lstat(self.path)):
                raise OSError("the root folder now leads somewhere else")
            for step in steps:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(step, dir_fd=folder)
                if stat.S_ISLNK(os.stat(step, dir_fd=folder, follow_symlinks=False).st_mode):
                    raise OSError(f"{step!r} is a symbolic link")
                outer, folder = folder, os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(outer)
            yield folder, name
        finally:
            os.close(folder)


def _require(expected: Snapshot, folder: int, name: str) -> None:
    if Snapshot.of_file(name, folder=folder).fingerprint != expected.fingerprint:
        raise OSError(f"{name!r} changed after the call was released, so it was left alone")


def _move_to_new(folder: int, name: str, new_folder: int, new_name: str) -> None:
    """A rename would replace a file that has just appeared, where a link fails."""
    try:
        os.link(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder, follow_symlinks=False)
    except OSError:
        # Some file systems have no hard links.
        _require(ABSENT, new_folder, new_name)
        os.rename(name, new_name, src_dir_fd=folder, dst_dir_fd=new_folder)
    else:
        os.unlink(name, dir_fd=folder)
