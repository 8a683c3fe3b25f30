"""Result files that are named after their settings and survive a kill."""

import argparse
import contextlib
import hashlib
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def settings_of(options: argparse.Namespace, incidental: set[str]) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name not in incidental}


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]


def commit() -> str | None:
    """The commit of the examples' repository, if any, with "-dirty" if its files have changed."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of ``path`` only once it is whole."""
    partial = path.with_suffix(".partial")
    yield partial
    partial.replace(path)
