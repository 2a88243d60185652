import json
import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from detector.cli.main import app
from detector.cli.messages import with_options
from detector.errors import InputError


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_the_report_is_whole_and_its_command_repeats_it(crop_folder, tmp_path):
    options = ["--folds=3", "--rounds=5", "--trees=7", "--grid=6 × 3", "--noise=0.1", "--seed=4"]
    printed = run("cv", crop_folder, "--out", tmp_path / "first", *options)
    results = json.loads((tmp_path / "first" / "results.json").read_text())
    page = (tmp_path / "first" / "report.html").read_text(encoding="utf-8")
    assert len(results["learners"]) == 5
    assert len(results["comparisons"]) == 10
    assert results["conclusion"][0] in printed
    assert page.index(results["conclusion"][0]) < page.index("<h2>")
    assert [asked["learner"] for asked in results["questions"]] == [
        "boundary-adaboost",
        "weighted-random-forest",
    ]
    for asked in results["questions"]:
        gain = [results["learners"][asked[side]]["accuracy"]["mean"] for side in ("learner", "against")]
        assert asked["gain"] == pytest.approx(gain[0] - gain[1])
        assert asked["reason"] in printed
        assert page.index(asked["question"]) < page.index(results["conclusion"][0])
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}
    assert "crops &amp; co" in page
    assert "crops & co" not in page

    run(*shlex.split(results["command"])[1:], "--out", tmp_path / "again", "--threads=1")
    assert json.loads((tmp_path / "again" / "results.json").read_text())["crops"] == results["crops"]


def test_one_learner_on_channels(crop_folder, tmp_path):
    options = ["--folds=2", "--features=channels", "--learner=Boundary-AdaBoost", "--rounds=2", "--band=3"]
    run("cv", crop_folder, "--out", tmp_path, *options)
    results = json.loads((tmp_path / "results.json").read_text())
    assert set(results["learners"]) == {"boundary-adaboost", "linear-svm"}
    assert results["data"]["features"] == 1408


@pytest.mark.parametrize(("options", "n_learners"), [([], 6), (["--learner=all"], 9)])
def test_an_unlabelled_folder_brings_in_the_semi_supervised_forest(
    options, n_learners, crop_folder, tmp_path
):
    crops = shutil.copytree(crop_folder, tmp_path / "crops")
    shutil.copytree(crops / "neg", crops / "Unlabeled")
    (crops / "annotations.json").write_text("{ damaged, and so no sign of labelled frames")
    run("cv", crops, "--out", tmp_path / "out", "--folds=2", "--rounds=2", "--trees=3", *options)
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert "semi-supervised-forest" in results["learners"]
    assert (len(results["learners"]), results["data"]["unlabelled"]) == (n_learners, 30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learner=svm", "unknown learner 'svm'; choose from adaboost, "),
        ("--noise=20", "--noise is a share .* not 20$"),
        ("--noise=nan", "--noise is a share .* not nan$"),
        ("--labelled=2", "--labelled is a share .* not 2$"),
        ("--grid=3", "--grid is rows by columns"),
        ("--grid=3x6 --features=channels", "--grid sets .* or set --features to hog$"),
        ("--band=-1", "--band is fuzzy, grid, or a width"),
        ("--features=sift", "--features is one of .* not 'sift'$"),
        ("--leaf-weights=even", "--leaf-weights is one of training, out-of-bag, joint, not 'even'$"),
        ("--gap=3", "--gap is for labelled frames, and .* holds crops"),
        ("--folds=31", r"31 folds need .* or use --folds[ =]\d+$"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_written(options, message, crop_folder, tmp_path):
    with pytest.raises(InputError) as error:
        run("cv", crop_folder, "--out", tmp_path / "out", *options.split())
    assert re.match(message, with_options(str(error.value)))
    assert not (tmp_path / "out").exists()
