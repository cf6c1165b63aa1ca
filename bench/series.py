"""Score default fits of real series on rows that they never saw.

    python bench/series.py DATA_FOLDER [NAME ...]

The folder has series/, systems/ and wild/, with the files that docs/benchmarks.md names.
"""

from __future__ import annotations

import argparse
import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import build, header, json_lines, row


class Bench:
    """Fits and scores in a scratch folder."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data = data
        self.scratch = scratch
        self.binary = build(scratch)
        self.fits = 0
        self.fitted: dict[str, Any] = {}

    def lines(self, name: str) -> list[str]:
        path = self.data / name
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return content.decode().rstrip().splitlines()

    def fit(self, lines: list[str], flags: str) -> None:
        self.fits += 1
        training = self.scratch / f"training{self.fits}.txt"
        training.write_text("\n".join(lines) + "\n")
        self.fitted = json_lines(self.binary, "fit", training, "--out", self.scratch / f"run{self.fits}", "--json", *flags.split())[0]

    def score(self, title: str, name: str, flags: str, key: str, convert: Callable[[float], float] = float) -> None:
        scores = json_lines(self.binary, "eval", self.fitted["run"], self.data / name, "--json", *flags.split())[0]
        figures = [f"{convert(own[key]):.3f}" for own in (scores, scores["linear"], scores["random_walk"])]
        parts = [key for key, value in self.fitted["structure"].items() if value is True]
        parts.append(f"{self.fitted['structure']['hidden']} hidden")
        row([title, scores["rows"], *figures, f"{scores['coverage90']:.0%}", f"{self.fitted['seconds']:.0f}", ", ".join(parts)])

    def last_rows(self, name: str, count: int, flags: str) -> None:
        past = self.lines(name)[:-count]
        self.fit(past, flags)
        self.score(f"{Path(name).stem}, NLL", name, "--after=" + past[-1].split(",")[0], "nll")


def heathrow(bench: Bench) -> None:
    past = bench.lines("wild/heathrow.txt")[:-120]
    year, month = past[-1].split()[:2]
    bench.fit(past, "--state tmax --time yyyy,mm")
    bench.score("heathrow, RMSE", "wild/heathrow.txt", f"--after {year}-{int(month):02}-01 --horizon 182.6", "rmse")


def tanks(bench: Bench) -> None:
    bench.fit(bench.lines("systems/tanks_train.csv"), "--state y --covariates u --time time")
    bench.score("tanks, RMSE", "systems/tanks_test.csv", "--given 50", "rmse")


def silverbox(bench: Bench) -> None:
    bench.fit(bench.lines("systems/silverbox_train.csv.gz"), "--state y --covariates u --dt 0.0016384")
    for test in ("multisine", "arrow"):
        bench.score(f"silverbox {test}, mV", f"systems/silverbox_test_{test}.csv.gz", "--given 50", "rmse", lambda volts: 1000 * volts)


def walking(bench: Bench) -> None:
    names, *frames = bench.lines("systems/walking_train.csv.gz")
    for given, trained in ((100, 200), (3, 300)):
        kept = [frame for i, frame in enumerate(frames) if i % 300 < trained]
        bench.fit([names, *kept], f"--state {names.split(',', 2)[2]} --time time --id id")
        bench.score(f"walking given {given}, MSE", "systems/walking_test.csv.gz", f"--given {given}", "rmse", lambda rmse: rmse**2)


JOBS: dict[str, Callable[[Bench], None]] = {
    "heathrow": heathrow,
    "tanks": tanks,
    "ngrip": lambda bench: bench.last_rows("series/ngrip.csv", 1000, "--state d18o,log_ca --time year"),
    "fish": lambda bench: bench.last_rows("series/fish_polarisation.csv", 2461, "--state mx,my --time t"),
    "tbill": lambda bench: bench.last_rows("series/tbill_3m.csv", 2000, "--state rate --time date"),
    "walking": walking,
    "silverbox": silverbox,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(JOBS)}; by default all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.data, Path(scratch))
        header("Data", "Rows", "Model", "Linear", "Random walk", "90% coverage", "Fit, s", "Parts")
        for name in arguments.names or JOBS:
            JOBS[name](bench)


if __name__ == "__main__":
    main()
