"""Each page's Python examples run, in order, among the files that they name."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from detector import Detector
from detector.detection.runs import RunOptions, run
from detector.evaluation.cutting import cut_crops
from detector.io.labels import read_labels

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "clusters.md"  # test_cluster.py has a scheduler for it
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
}


@pytest.fixture(scope="module")
def files(tmp_path_factory, sample_clip, clip_frames):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "holiday").mkdir()
    for number, image in enumerate(clip_frames):
        cv2.imwrite(folder / "holiday" / f"{number}.jpg", image)
    shutil.copy(sample_clip, folder / "walk.mp4")
    shutil.copy(folder / "holiday" / "0.jpg", folder / "street.jpg")
    shutil.copytree(sample_clip.parent, folder / "data" / "sample")
    labelled = shutil.copytree(folder / "holiday", folder / "my-set")
    run(Detector.load(), labelled, RunOptions(out=labelled, draw=False))
    cut_crops(read_labels(labelled), folder / "crops")
    return folder


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, files, tmp_path):
    folder = shutil.copytree(files, tmp_path / "files")
    done = subprocess.run([sys.executable, "-c", EXAMPLES[page]], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
