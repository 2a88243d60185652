"""Time the learners beside scikit-learn's, on one thread: python scripts/benchmark_learners.py CROPS"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone

from detector.ensemble import LEARNERS
from detector.evaluation.cv.settings import DEFAULT_LEARNERS, Settings
from detector.evaluation.cv.study import Study
from detector.features import Hog
from detector.io.crops import read_crops

OURS = {name: LEARNERS[name](random_state=0) for name in DEFAULT_LEARNERS}
THEIRS = {
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=100, random_state=0),
    "forest": ensemble.RandomForestClassifier(200, random_state=0),
}


def measure(
    estimator: BaseEstimator, X: np.ndarray, y: np.ndarray, is_test: np.ndarray, times: int = 1
) -> tuple[float, float, float]:
    """Seconds to fit, seconds to predict, and the test error.

    With `times`, a scikit-learn model is fitted that many times smaller, then filled up with copies of its
    trees. Each of its trees costs the same, so the fit time is multiplied.
    """
    model = clone(estimator).set_params(n_estimators=estimator.n_estimators // times)
    training, test = X[~is_test], X[is_test]
    started = time.process_time()
    model.fit(training, y[~is_test])
    fit = times * (time.process_time() - started)
    if times > 1:
        model.estimators_ = [copy.deepcopy(tree) for tree in model.estimators_ * times]
        model.n_estimators *= times
        if hasattr(model, "estimator_weights_"):
            model.estimator_weights_ = np.tile(model.estimator_weights_, times)
    predict = min(timeit.repeat(lambda: model.predict(test), timer=time.process_time, number=1, repeat=5))
    return fit, predict, 1 - model.score(test, y[is_test])


def compare(title: str, X: np.ndarray, y: np.ndarray, tests: list[np.ndarray], times: int = 1) -> float:
    """Print a table of means over the folds. Returns the seconds that scikit-learn's AdaBoost took in all."""
    ours, theirs = defaultdict(list), defaultdict(list)
    for is_test in tests:
        for name, estimator in THEIRS.items():
            theirs[name].append(measure(estimator, X, y, is_test, times))
        for name, estimator in OURS.items():
            ours[name].append(measure(estimator, X, y, is_test))
    print(f"\n{title}: {len(X):,} rows × {X.shape[1]:,} features, tested on {len(tests)} of 10 folds")
    print("| learner | fit, s | theirs | ratio | predict, ms | theirs | ratio | error, % | theirs |")
    for name, figures in ours.items():
        fit, predict, error = np.mean(figures, axis=0)
        peer_fit, peer_predict, peer_error = np.mean(theirs[name.split("-")[-1]], axis=0)
        print(
            f"| {name} | {fit:.3g} | {peer_fit:.3g} | {peer_fit / fit:.1f}× "
            f"| {1e3 * predict:.3g} | {1e3 * peer_predict:.3g} | {peer_predict / predict:.1f}× "
            f"| {100 * error:.1f} | {f'{100 * peer_error:.1f}' if times == 1 else ''} |",
            flush=True,
        )
    return np.sum(theirs["adaboost"], axis=0)[:2].sum()


def time_command(crops: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"NUMBA_CACHE_DIR": scratch}
        for run in ("first run, which compiles the kernels", "later runs"):
            started = sum(os.times()[2:4])  # of child processes
            command = [
                str(Path(sys.executable).with_name("detector")),
                "cv",
                str(crops.resolve()),
                "--threads=1",
            ]
            subprocess.run(command, cwd=scratch, env=environment, check=True, stdout=subprocess.DEVNULL)
            print(f"detector cv, {run}: {sum(os.times()[2:4]) - started:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path, help="a folder that holds pos/ and neg/")
    parser.add_argument("--only", choices=("crops", "tall", "wide"), help="run this case alone")
    arguments = parser.parse_args()
    crops = read_crops(arguments.crops)
    study = Study.prepare(crops, Settings())
    X, y, tests = study.features, crops.labels, [study.folds == fold for fold in range(10)]
    for estimator in OURS.values():
        clone(estimator).set_params(n_estimators=2).fit(X, y).predict(X)  # compile the kernels

    if arguments.only in (None, "crops"):
        print(f"scikit-learn's AdaBoost alone: {compare('The crops', X, y, tests):.0f} s")
        time_command(arguments.crops)
    if arguments.only in (None, "tall"):
        shifts = [(down, right) for down in (-4, -2, 0, 2, 4) for right in (-1, 1)]
        tall = np.concatenate([Hog().transform(np.roll(crops.images, shift, (1, 2))) for shift in shifts])
        compare("Ten shifted copies", tall, np.tile(y, 10), [np.tile(tests[0], 10)], times=10)
    if arguments.only in (None, "wide"):
        compare("A HOG of 32 × 20 cells", Hog((32, 20)).transform(crops.images), y, tests[:1], times=10)


if __name__ == "__main__":
    main()
