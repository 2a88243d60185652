"""A fuzzy lookup table learned from examples (Wang and Mendel 1992), with two inputs and one output."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SET_NAMES = ("VS", "S", "T", "B", "VB")  # very small, small, standard, big, very big
N_SETS = len(SET_NAMES)


@dataclass(frozen=True, eq=False)
class FuzzyTable:
    """If the first input is in set i and the second in set j, the output is in set `rules[i, j]`."""

    examples: np.ndarray  # (examples, 3): the two inputs, then the output
    centres: np.ndarray  # (3, 5) peaks of each variable's triangular sets
    rules: np.ndarray  # (5, 5) indices into SET_NAMES
    degrees: np.ndarray  # (5, 5) of the example that set each rule; 0 where a neighbour's rule was borrowed

    @classmethod
    def learn(cls, examples: np.ndarray) -> Self:
        """Each example proposes the rule of the sets that it belongs to most. The highest degree wins."""
        centres = np.linspace(examples.min(axis=0), examples.max(axis=0), N_SETS, axis=1)
        rules, degrees = np.zeros((N_SETS, N_SETS), int), np.zeros((N_SETS, N_SETS))
        for example in examples:
            belonging = memberships(example, centres)
            i, j, output = belonging.argmax(axis=1)
            if (degree := belonging.max(axis=1).prod()) > degrees[i, j]:
                rules[i, j], degrees[i, j] = output, degree
        filled = np.argwhere(degrees)
        for cell in np.argwhere(degrees == 0):
            rules[*cell] = rules[*filled[((filled - cell) ** 2).sum(axis=1).argmin()]]
        return cls(examples, centres, rules, degrees)

    def __call__(self, first: float, second: float) -> float:
        """The output by product inference and the centre average."""
        of_first, of_second = memberships(np.array([first, second]), self.centres[:2])
        return float(of_first @ self.centres[2, self.rules] @ of_second)  # each input's memberships sum to 1


def memberships(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(variables, 5) degrees to which each value is in its variable's sets. The outer sets are open-ended."""
    places = [np.interp(value, peaks, range(N_SETS)) for value, peaks in zip(values, centres, strict=True)]
    return np.maximum(1 - np.abs(np.subtract.outer(places, range(N_SETS))), 0)
