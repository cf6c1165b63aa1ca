"""What the benchmark scripts share."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def build(folder: Path) -> Path:
    """Build the command into a folder."""
    binary = folder / "nsde"
    subprocess.run(["go", "build", "-o", binary, "./cmd/nsde"], cwd=ROOT, check=True)
    return binary


def json_lines(*command: object) -> list[Any]:
    """Run a command that prints one JSON value on each line."""
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def header(*names: str) -> None:
    row(names)
    row("---" for _ in names)


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
