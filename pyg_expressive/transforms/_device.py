import torch
from torch_geometric.data import Data


def accelerator(data: Data) -> torch.device | None:
    """The device of the graph's first tensor, unless that is the CPU."""
    for value in data.to_dict().values():
        if isinstance(value, torch.Tensor):
            return None if value.is_cpu else value.device
    return None
