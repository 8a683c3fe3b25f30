"""The parts of ``links.py``."""
