"""The parts of the ``pyg-expressive`` command."""
