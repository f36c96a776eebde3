import errno
import os
import stat
from pathlib import Path

import pytest

from nanobrain.files import write_atomically

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, links and modes")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.json").write_bytes(b"old")
    return tmp_path / "model.json"


@pytest.fixture
def not_root(tmp_path, monkeypatch):
    """Permissions do not bind root, as in a container, so there the test runs as the folder's unprivileged owner."""
    monkeypatch.chdir(tmp_path)
    if os.geteuid():
        yield
        return
    for item in (tmp_path, *tmp_path.iterdir()):
        os.chown(item, 65534, -1)
    os.seteuid(65534)
    yield
    os.seteuid(0)


@posix
def test_a_read_only_file_is_refused(path, not_root):
    os.chmod(path.name, 0o444)
    with pytest.raises(PermissionError, match=r"model\.json"):
        write_atomically(path.name, b"new")
    assert (Path(path.name).read_bytes(), os.listdir()) == (b"old", [path.name])


@posix
def test_a_writable_file_in_a_read_only_folder_is_written(path, not_root):
    os.chmod(".", 0o555)
    write_atomically(path.name, b"new")
    os.chmod(".", 0o755)
    assert Path(path.name).read_bytes() == b"new"


@posix
def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


@posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_links_and_the_mode_are_kept(path, link):
    path.chmod(0o640)
    link(path, other := path.with_name("other.json"))
    write_atomically(other, b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode), path.samefile(other)) == (b"new", 0o640, True)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"folder .*absent does not exist.*model\.json"):
        write_atomically(tmp_path / "absent" / "model.json", b"new")


def test_a_file_that_windows_has_open_is_named_instead_of_the_draft(path, monkeypatch):
    def in_use(draft, target):
        error = PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(target))
        error.winerror = 5
        raise error

    monkeypatch.setattr(Path, "replace", in_use)
    with pytest.raises(PermissionError, match=r"denied.*another program.*model\.json") as error:
        write_atomically(path, b"new")
    assert ".nanobrain-" not in str(error.value)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])
