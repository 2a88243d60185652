"""`detector data audit`"""

from pathlib import Path
from typing import Annotated

import typer

from detector.cli.options import OutFolder, print_problems


def audit(
    crops: Annotated[Path, typer.Argument(metavar="CROPS", help="A folder that holds pos/ and neg/.")],
    out: OutFolder = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Of the forests.")] = 0,
    threads: Annotated[int | None, typer.Option(metavar="N", min=1, help="[default: all cores]")] = None,
) -> None:
    """Rank likely wrong labels and crops unlike the rest, and map the crops."""
    from detector.evaluation.audit import audit_crops
    from detector.evaluation.audit_report import AUDIT_FILES, write_audit
    from detector.io.crops import read_crops
    from detector.io.outputs import new_run_folder

    found = read_crops(crops)
    print_problems(found.problems)
    findings = audit_crops(found, seed=seed, threads=threads)
    folder = new_run_folder(out, "audit", AUDIT_FILES)
    print(write_audit(found, findings, crops, folder))
    print("Report:", ", ".join(str(folder / name) for name in AUDIT_FILES))
