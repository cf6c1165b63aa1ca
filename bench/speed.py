"""Time the peers and nsde in turns, and print the ratios.

    python bench/speed.py PEERS_FOLDER --python ENV/bin/python [--diffrax-python ENV2/bin/python]

PEERS_FOLDER holds peers.py and workloads.json; its README says how to make the environments.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import build, header, json_lines, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path)
    parser.add_argument("--python", default=sys.executable, help="interpreter with JAX and PyTorch")
    parser.add_argument("--diffrax-python", help="interpreter with diffrax")
    parser.add_argument("--peer", nargs="+", default=["jax", "torch"])
    parser.add_argument("--workloads", type=Path, help="default: the peers' own")
    parser.add_argument("--mode", choices=["train", "predict"], default="train")
    parser.add_argument("--seconds", type=float, default=2.0, help="timing window")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side on each workload")
    parser.add_argument("--peak", type=float, help="the cores' FMA peak in GFLOP/s")
    parser.add_argument("--nsde", type=Path, help="a binary to use in place of a fresh build")
    args = parser.parse_args()

    workloads = json.loads((args.workloads or args.peers / "workloads.json").read_text())
    timed = []
    with tempfile.TemporaryDirectory() as folder:
        nsde, one = args.nsde or build(Path(folder)), Path(folder) / "workload.json"
        shared = ["--workloads", one, "--mode", args.mode, "--seconds", args.seconds]
        script = [args.peers / "peers.py", *shared, "--peer"]
        for workload in workloads * args.rounds:
            one.write_text(json.dumps([workload]))
            timed += json_lines(args.python, *script, *args.peer)
            if args.diffrax_python:
                timed += json_lines(args.diffrax_python, *script, "diffrax")
            timed += json_lines(nsde, "bench", *shared)

    # Other tenants of a machine only ever slow a run, so each side keeps its fastest round.
    fastest: dict[tuple[str, str], Any] = {}
    for run in timed:
        key = run["workload"], run.get("peer", "nsde")
        fastest[key] = min(fastest.get(key, run), run, key=lambda r: r["ms_per_step"])
    runs = [run for run in fastest.values() if "peer" in run]
    ours = [run for run in fastest.values() if "peer" not in run]

    peers, ratios = list(dict.fromkeys(run["peer"] for run in runs)), []
    header("Workload", *(f"{peer} ms" for peer in peers), "nsde ms", "Best peer ÷ nsde", "GFLOP/s")
    for own in ours:
        times = [run["ms_per_step"] for run in runs if run["workload"] == own["workload"]]
        ratios.append(min(times) / own["ms_per_step"])
        share = f" ({own['gflops'] / args.peak:.0%})" if args.peak else ""
        row([own["workload"], *(f"{ms:.3g}" for ms in [*times, own["ms_per_step"]]), f"{ratios[-1]:.2f}", f"{own['gflops']:.0f}{share}"])
    versions = ", ".join(dict.fromkeys(f"{run['peer']} {run['version']}" for run in runs))
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}. Kernels: {ours[0]['kernels']}. Peers: {versions}.")


if __name__ == "__main__":
    main()
