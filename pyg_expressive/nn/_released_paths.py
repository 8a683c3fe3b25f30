"""A pickle names each class by its module, so the modules of release 0.1.0 stay importable."""

import importlib
import sys

NOW_IN = {
    "_dense_models": "models",
    "_equivariant_linear": "conv",
    "_fgnn_conv": "conv",
    "_global_context": "pool",
    "_layout": "tuples._dense",
    "_lgnn_conv": "conv",
    "_lift": "tuples._lift",
    "_lifted": "conv",
    "_model": "models",
    "_mpnn": "models",
    "_mpnn_conv": "conv",
    "_readout": "pool",
}


def register() -> None:
    for old, new in NOW_IN.items():
        sys.modules[f"{__package__}.{old}"] = importlib.import_module(f"{__package__}.{new}")
