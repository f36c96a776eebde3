"""Writing a file whole or not at all."""

import os
import stat
from contextlib import suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

_IN_USE = (5, 32, 33)  # Windows: access denied, sharing violation, lock violation


def write_atomically(path: PathLike, content: bytes) -> None:
    """Write beside the target and then swap, so that a failure leaves the old file as it was.

    What a swap would destroy, such as a pipe or a hard link, is written in place, as `open(path, "wb")` does.
    """
    try:
        if not _swap_in(Path(path), content):
            Path(path).write_bytes(content)
    except OSError as error:  # it may name the draft, which the user has never heard of
        cause = error.strerror or str(error)
        if getattr(error, "winerror", None) in _IN_USE:
            cause += " (if another program has the file open, close it there)"
        elif isinstance(error, FileNotFoundError):
            cause = f"the folder {Path(path).resolve().parent} does not exist"
        raise OSError(error.errno, cause, os.fspath(path)) from None


def _swap_in(path: Path, content: bytes) -> bool:
    """Put a new file in the old one's place. Returns False, with nothing changed, if it could not stand in for it."""
    old = path.stat() if path.exists() else None
    if old is not None:
        if not stat.S_ISREG(old.st_mode) or old.st_nlink > 1:
            return False
        os.close(os.open(path, os.O_WRONLY))  # a swap needs only the folder's permission, so ask for the file's
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".nanobrain-{os.urandom(8).hex()}")
    try:
        try:
            draft.touch(exist_ok=False)
            if old is not None:
                _copy_permissions(old, draft)
            file = draft.open("wb")
        except PermissionError:  # the folder is read-only, or the file is another user's
            return False
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        return True
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):  # never on Windows, which has no chown
        os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(stat.S_IMODE(old.st_mode))
