import errno
import subprocess
import sys

import pytest

from chromaseg.files.atomic import atomic


def write(path, folder, text):
    if folder:
        path.mkdir()
        path = path / text
    path.write_text(text)


def content(path):
    return "".join(p.read_text() for p in path.iterdir()) if path.is_dir() else path.read_text()


@pytest.mark.parametrize("folder", [False, True])
def test_the_old_version_stands_until_the_new_one_is_complete(tmp_path, folder):
    target = tmp_path / ("x" * 250)
    write(target, folder, "old")

    def interrupted():
        with atomic(target) as temporary:
            write(temporary, folder, "half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(tmp_path.iterdir()) == [target]
    with atomic(target) as temporary:
        write(temporary, folder, "new")
        assert content(target) == "old"
    assert content(target) == "new"
    assert list(tmp_path.iterdir()) == [target]


def test_a_dead_writer_leaves_only_hidden_files_that_the_next_removes(tmp_path):
    script = """
import os, sys
from chromaseg.files.atomic import atomic
with atomic(sys.argv[1]) as temporary:
    temporary.write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.tif"]).returncode == 9
    assert {(p.name[0], p.suffix) for p in tmp_path.rglob("*")} == {(".", ".partial")}
    with atomic(tmp_path / "a.tif") as temporary:
        temporary.write_text("whole")
    assert [p.name for p in tmp_path.iterdir()] == ["a.tif"]


def test_a_full_disk_names_the_target(tmp_path):
    with pytest.raises(OSError, match=r"a\.tif: No space") as caught, atomic(tmp_path / "a.tif"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.errno == errno.ENOSPC
    with pytest.raises(FileNotFoundError, match="other"), atomic(tmp_path / "a.tif"):
        (tmp_path / "other").read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("name", "side"), [("a.tif", 600), ("a.tif", 4200), ("a.zarr", 600)])
def test_label_writers_fail_cleanly_when_space_runs_out(tmp_path, name, side):
    script = f"""
import resource, sys, numpy as np
from chromaseg.files.labels import write_labels
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
write_labels(sys.argv[1], np.random.default_rng(0).integers(0, 9, ({side}, {side}), np.uint8))
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / name]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"Cannot write {tmp_path / name}" in errors.splitlines()[-1]
    assert not list(tmp_path.iterdir())
