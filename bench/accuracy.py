"""Compare all five models, with default settings, on every NAME.csv that has a NAME.splits.

    python bench/accuracy.py DATA_FOLDER --out FOLDER

The target column is called "target". Run again, it goes on where it stopped.
"""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

from common import build, header, json_lines, row

DEFAULT_STEPS = 8


def rmse_with_finer_steps(nsde: Path, data: Path, out: Path) -> float:
    """The SDE's mean test RMSE when it is solved with four times the steps."""
    names, *lines = data.read_text().splitlines()
    errors = []
    for number, split in enumerate(data.with_suffix(".splits").read_text().splitlines(), 1):
        test = out / "test.csv"
        test.write_text("\n".join([names, *(lines[int(i)] for i in split.split())]))
        errors.append(json_lines(nsde, "eval", out / f"sde-{number}", test, "--steps", 4 * DEFAULT_STEPS, "--json")[0]["rmse"])
    return statistics.fmean(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    nsde = build(args.out)

    notes = []
    header("Data", "Model", "Parameters", "RMSE", "NLL", "90% coverage")
    for splits in sorted(args.data.glob("*.splits"), key=lambda path: path.stat().st_size):
        data, out = splits.with_suffix(".csv"), args.out / splits.stem
        [result] = json_lines(nsde, "compare", data, "--target", "target", "--splits", splits, "--out", out, "--json")
        for m in result["models"]:
            scores = f"{m['rmse']:.4g} ± {m['rmse_se']:.2g}", f"{m['nll']:.3f} ± {m['nll_se']:.3f}", f"{m['coverage90']:.1%}"
            row([data.stem, m["model"], m["parameters"], *scores])
        change = rmse_with_finer_steps(nsde, data, out) / result["models"][0]["rmse"] - 1
        notes.append([data.stem, *(v["winner"] or "none" for v in result["verdicts"]), f"{change:+.1%}"])
    print()
    header("Data", "Clear winner by RMSE", "By NLL", "SDE's RMSE at 4× the steps")
    for note in notes:
        row(note)


if __name__ == "__main__":
    main()
