import json
import subprocess
import sys
from pathlib import Path

import pytest

from detector.errors import InputError
from detector.io.outputs import new_run_folder, written_atomically


def test_each_run_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [new_run_folder(None, "detect") for _ in range(2)] == [
        Path("runs/detect-1"),
        Path("runs/detect-2"),
    ]


def test_a_folder_is_refused_only_if_the_run_would_overwrite_something(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert new_run_folder(tmp_path, "detect", ["detections.csv"]) == tmp_path
    with pytest.raises(InputError, match=r"already holds notes\.txt"):
        new_run_folder(tmp_path, "detect")
    with pytest.raises(InputError, match="is a file"):
        new_run_folder(tmp_path / "notes.txt", "detect")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    with pytest.raises(KeyboardInterrupt), written_atomically(tmp_path / "model") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_whole_pieces_and_the_tail(tmp_path):
    script = """
import pathlib, resource, sys
from detector.io.outputs import GrowingFile
resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
file = GrowingFile(pathlib.Path(sys.argv[1]), "[0", tail="]")
while True:
    file.append(", 123456789")
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.json"], capture_output=True, text=True)
    assert "File too large" in done.stderr
    assert json.loads((tmp_path / "a.json").read_text()) == [0, *[123456789] * 3]
