"""Runs every benchmark of speed and memory, each in a process of its own."""

import subprocess
import sys

for name in ("layers", "models", "sparse", "memory", "wl"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
