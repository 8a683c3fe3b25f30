"""The parts of ``tu_benchmark.py``."""
