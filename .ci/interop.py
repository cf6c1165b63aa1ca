"""Check the exports, checkpoints, event files and binary readers against the tools that own those formats."""

from __future__ import annotations

import csv
import datetime
import decimal
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pyarrow
import pyarrow.parquet
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

NSDE = str(Path(sys.argv[1]).resolve())
RNG = np.random.default_rng(0)
Columns = dict[str, Any]


def nsde(line: str) -> str:
    done = subprocess.run([NSDE, *line.split()], capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"nsde {line}: {done.stderr}"
    return done.stdout


def printed(line: str, names: list[str]) -> Any:
    return np.array([[float(row[name]) for name in names] for row in csv.DictReader(io.StringIO(nsde(line)))])


def write(name: str, columns: Columns) -> None:
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values())])


def agree(what: str, got: Any, want: Any, tolerance: float) -> None:
    error = np.max(np.abs(got - want) / np.maximum(1, np.abs(want)))
    print(f"{what}: {error:.1e}")
    assert got.shape == want.shape and error <= tolerance, what


def run_onnx(run: str, columns: Columns, flags: str = "") -> Columns:
    """Export a run, and feed it as its metadata says."""
    nsde(f"export {run} --format onnx --out model.onnx {flags}")
    onnx.checker.check_model(onnx.load("model.onnx"), full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    codes = []
    for column in json.loads(session.get_modelmeta().custom_metadata_map["inputs"]):
        values, levels = columns[column["name"]], column.get("levels")
        codes.append([levels.index(v) if v in levels else np.nan for v in values] if levels else np.array(values) - column.get("origin", 0))
    outputs = session.run(None, {"input": np.array(codes, np.float32).T})
    return {output.name: value for output, value in zip(session.get_outputs(), outputs)}


def check_tables() -> None:
    x, size, site = RNG.normal(size=300), np.exp(RNG.normal(size=300)), RNG.choice(["north", "south", "east"], 300)
    y = np.sin(x) + (site == "east") + 0.2 * RNG.normal(size=300)
    table = {"x": np.where(np.arange(300) % 17, x, np.nan), "size": size, "site": site, "y": y, "z": size * np.exp(y)}
    write("table.csv", table)
    new = {"x": table["x"][:50], "size": size[:50], "site": ["unseen", *site[1:50]]}
    write("new.csv", new)

    variants = ["", "--noise full", "--noise additive --loss mean", "--max-growth 0.5", "--activation relu --members 1 --augment 0"]
    variants += ["--model ode --solver rk4", "--model resnet", "--model shallow", "--model linear"]
    for i, flags in enumerate(variants):
        nsde(f"fit table.csv --target y,z --log size,z --epochs 30 --out run{i} {flags}")
        outputs = run_onnx(f"run{i}", new)
        for name in ("mean", "std"):
            agree(f"ONNX {name} {flags}", outputs[name], printed(f"predict run{i} new.csv", [f"y_{name}", f"z_{name}"]), 1e-4)

    nsde("fit table.csv --target y --ignore z --epochs 30 --members 2 --out plain")
    agree("ONNX chosen paths", run_onnx("plain", new, "--paths 8")["mean"], printed("predict plain new.csv --paths 8", ["y_mean"]), 1e-4)
    nsde("fit table.csv --target site --epochs 30 --out classes")
    want = printed("predict classes table.csv", [f"site_p_{label}" for label in ("east", "north", "south")])
    agree("ONNX classes", run_onnx("classes", table)["probabilities"], want, 1e-4)


def check_times() -> None:
    """float32 days step by 169 s, and float32 Unix times by 128 s."""
    seconds = 1_717_232_400 + 2 * np.arange(200)
    stamps = [datetime.datetime.fromtimestamp(int(s), datetime.UTC).isoformat() for s in seconds]
    y = np.arange(200) / 200 + 0.01 * RNG.normal(size=200)
    for run, (written, fed) in {"dates": (stamps, seconds / 86400), "unix": (seconds, seconds)}.items():
        write("times.csv", {"t": written, "y": y})
        nsde(f"fit times.csv --target y --members 2 --epochs 100 --out {run}")
        agree(f"ONNX {run}", run_onnx(run, {"t": fed})["mean"], printed(f"predict {run} times.csv", ["y_mean"]), 1e-4)


def series_fields(path: str, states: Any) -> tuple[Any, Any]:
    """f and g of two states with diagonal noise and every nonlinear part, as docs/run-folder.md describes them."""
    with safe_open(path, "np") as file:
        spec = json.loads(file.metadata()["model"])["spec"]
        w = {key.removeprefix("member0."): file.get_tensor(key).astype(float) for key in file.keys()}  # noqa: SIM118
        assert file.metadata()["calculus"] == "Itô"
    s = {key: np.array(value) for key, value in spec["series"].items()}

    def network(name: str, x: Any) -> Any:
        for layer in range(spec[name]["depth"]):
            x = np.tanh(x @ w[f"{name}.{layer}.weight"] + w[f"{name}.{layer}.bias"])
        return x @ w[f"{name}.out.weight"] + w[f"{name}.out.bias"]

    x = (states - s["centre"]) / s["spread"]
    shares = (x - s["middle"]) / s["reach"]
    boxed = 6 * np.clip(shares, -0.6, 0.6)
    f = x @ w["drift.linear.weight"] + w["drift.linear.bias"] + w["drift.brake"] * s["reach"] * (np.clip(shares, -1, 1) - shares)
    a, b = (s["middle"] + s["reach"] * np.clip(shares, -s["extent"], s["extent"])).T
    monomials = np.stack([a**0, a, b, a * a, a * a * a, a * a * b, a * b, a * b * b, b * b, b * b * b], 1)
    f += monomials @ s["basis"].reshape(10, -1) @ w["drift.cubic.weight"] + network("drift", boxed)
    c = np.hstack([boxed, (boxed**2 - 1) / 2]) @ w["diffusion.curve.weight"] + network("diffusion", boxed)
    g = np.exp(5 * np.tanh(c / 5)) * np.abs(w["diffusion.root"][:, [0, 2]])
    return f * s["spread"] / s["time_unit"], g * s["spread"] / np.sqrt(s["time_unit"])


def check_series() -> None:
    # Both the drift and the noise are far from linear, so that the fit has every term of the formulas.
    states = np.zeros((3000, 2))
    for i in range(1, len(states)):
        a, b = states[i - 1]
        states[i] = a + 0.1 * (a - a**3) + 0.25 * RNG.normal(), 0.8 * b + 0.2 * a**3 + 0.1 * np.hypot(1, 3 * a) * RNG.normal()
    write("series.csv", {"a": states[:, 0] + 9, "b": states[:, 1], "u": RNG.normal(size=3000)})
    points = {"a": 9 + 2 * RNG.normal(size=100), "b": 2 * RNG.normal(size=100), "u": RNG.normal(size=100)}
    write("points.csv", points)

    flag_sets = {
        "diagonal": "--noise diagonal --nonlinear on --hidden 0",
        "full": "--log a --covariates u --members 2 --hidden 1 --period 3 --nonlinear on --epochs 20",
    }
    for run, flags in flag_sets.items():
        nsde(f"fit series.csv --state a,b --dt 0.05 --out {run} {flags}")
        outputs = run_onnx(run, points)
        for name in ("drift", "diffusion"):
            agree(f"ONNX {name}, {run}", outputs[name], printed(f"field {run} points.csv", [f"{name}_a", f"{name}_b"]), 1e-4)
        agree(f"ONNX covariance, {run}", outputs["covariance"][:, ::3], outputs["diffusion"] ** 2, 1e-5)

    nsde("export diagonal --format safetensors --out model.safetensors")
    want = printed("field diagonal points.csv", ["drift_a", "drift_b", "diffusion_a", "diffusion_b"])
    for path in ("model.safetensors", "diagonal/checkpoint.safetensors"):
        agree(f"f and g from {path}", np.hstack(series_fields(path, np.stack([points["a"], points["b"]], 1))), want, 1e-5)


def check_tensorboard() -> None:
    events = EventAccumulator("plain")
    before = len(events.Reload().Scalars("loss/held_out"))
    nsde("resume plain --epochs 60")
    metrics = np.loadtxt("plain/metrics.csv", delimiter=",", skiprows=1)
    assert 0 < before < len(metrics)
    for reader in (events, EventAccumulator("plain")):  # one that was watching, and a new one
        scalars = np.array([(event.step, event.value) for event in reader.Reload().Scalars("loss/held_out")])
        agree("TensorBoard across a resume", scalars, metrics[:, [0, 3]], 1e-6)


def check_readers() -> None:
    def described(path: str) -> list[Any]:
        return [(c["kind"], c["missing"], c["mean"], c.get("max")) for c in json.loads(nsde(f"describe {path} --json"))["columns"]]

    when = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 3, 4, 5, 6)]  # noqa: DTZ001
    table = pyarrow.table({
        "when": when, "day": [moment.date() for moment in when], "price": [decimal.Decimal("-1.50"), decimal.Decimal("0.50")],
        "count": pyarrow.array([4_000_000_000, None], "uint32"), "site": pyarrow.array(["a", "b"]).dictionary_encode(),
        "small": pyarrow.array([1, 2], "float32"), "flag": [True, False], "list": [[1], [2, 3]],
    })  # fmt: skip
    want: list[Any] = [("time", 0, None, "2024-03-04 05:06:00"), ("time", 0, None, "2024-03-04"), ("number", 0, -0.5, "0.5")]
    want += [("number", 1, 4e9, "4000000000"), ("category", 0, None, None), ("number", 0, 1.5, "2"), ("category", 0, None, None)]
    write_table: Any = pyarrow.parquet.write_table
    for old in (False, True):
        write_table(table, "t.parquet", use_deprecated_int96_timestamps=old, compression="zstd" if old else "snappy")
        assert described("t.parquet") == want, described("t.parquet")
    for dtype, by_columns in (("<f8", False), (">f4", True), ("<i2", True), ("u1", False)):
        np.save("t.npy", np.array([[1, 2], [3, 8], [5, 5]], dtype).copy("F" if by_columns else "C"))
        assert described("t.npy") == [("number", 0, 3, "5"), ("number", 0, 5, "8")], dtype
    for unit in ("s", "ms", "us", "ns"):
        write_table(pyarrow.table({"took": pyarrow.array([datetime.timedelta(hours=26), None], pyarrow.duration(unit))}), "t.parquet")
        assert described("t.parquet") == [("time", 1, None, "1970-01-02 02:00:00")], unit
    with open("t.npy", "wb") as file:
        np.lib.format.write_array(file, np.array([[True], [False]]), version=(3, 0))
    assert described("t.npy") == [("category", 0, None, None)]
    print("Parquet and NumPy files read as written")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check_readers()
        check_tables()
        check_times()
        check_series()
        check_tensorboard()
