"""Tells a file from a copy that was put in its place."""

import ctypes
import os
import struct

# Python does not read a file's creation time on Linux. These are from statx(2).
_statx = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD, _STATX_BTIME, _STRUCT_BYTES = -100, 0x800, 256
_MASK_AND_BTIME = struct.Struct("=I76xqI")


def of(path: str | os.PathLike[str]) -> str:
    """The inode alone would not do: after `rm -r data; cp -a backup data`, ext4 gives the copy the freed inode."""
    status = os.stat(path)
    return f"inode {status.st_ino}, created {getattr(status, 'st_birthtime', None) or _linux_creation_time(path)}"


def _linux_creation_time(path: str | os.PathLike[str]) -> str:
    answer = ctypes.create_string_buffer(_STRUCT_BYTES)
    if _statx and _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer) == 0:
        mask, seconds, nanoseconds = _MASK_AND_BTIME.unpack_from(answer)
        if mask & _STATX_BTIME:
            return f"{seconds}.{nanoseconds:09}"
    return "unknown"
