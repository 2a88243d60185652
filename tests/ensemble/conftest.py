from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification


@pytest.fixture(scope="session")
def circle():
    """Points labelled by whether they lie in a circle: training X and y, then test X and y."""
    train, test = (
        np.loadtxt(Path(__file__).with_name("circle") / name, delimiter=",", skiprows=1)
        for name in ("train.csv", "test.csv")
    )
    return train[:, :2], train[:, 2].astype(int), test[:, :2], test[:, 2].astype(int)


@pytest.fixture(scope="session")
def noisy_rows():
    """X and y, where the first three of eight features matter. There is a bin for each value."""
    X, y = make_classification(
        300, 8, n_informative=3, n_redundant=0, flip_y=0.1, shuffle=False, random_state=0
    )
    return X.round(1).astype(np.float32), y
