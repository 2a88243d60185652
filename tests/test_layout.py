"""Imports run one way, as docs/architecture.md lists the folders."""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "detector"
ORDER = ["errors", "boxes", "planes", "progress", "kernels", "parallel", "cluster"]
ORDER += ["trees", "ensemble", "features", "search", "tracking", "io", "detection"]
ORDER += ["blurring", "reports", "counting", "evaluation", "training", "opencv", "server", "cli"]


def imported_by(part):
    """The package's top-level parts that this one imports, inside functions too."""
    names = set()
    for file in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {name.split(".")[1] for name in names if name.startswith("detector.")}


def test_every_part_has_its_place():
    parts = {file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert parts - {"__init__", "__main__"} == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_a_part_imports_only_from_those_before_it(part):
    assert imported_by(part) <= set(ORDER[: ORDER.index(part) + 1])


@pytest.mark.parametrize(
    ("part", "strangers"),
    [
        ("features", {"ensemble"}),
        ("io", {"trees", "ensemble", "features", "search"}),
        ("search", {"ensemble"}),
        ("detection", {"trees", "ensemble", "features", "kernels"}),
    ],
)
def test_neighbours_stay_strangers(part, strangers):
    assert not imported_by(part) & strangers


def test_evaluation_leaves_drawing_and_templates_to_reports():
    pattern = r"^\s*(?:lazy )?(?:from|import) (?:matplotlib|jinja2)\b"
    files = [file for file in PACKAGE.rglob("*.py") if re.search(pattern, file.read_text("utf-8"), re.M)]
    assert {file.relative_to(PACKAGE).parts[0] for file in files} == {"reports"}
