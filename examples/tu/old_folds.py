"""The folds that release 0.1.0 made.

A result file does not hold its folds, only their fingerprint in its name. A run that was begun on
these folds can therefore be found, and finished, only by making them again.
"""

import torch

from tu.data import NUM_FOLDS, Fold


def old_folds(labels: torch.Tensor, seed: int) -> list[Fold]:
    generator = torch.Generator().manual_seed(seed)

    def by_class(items: torch.Tensor) -> torch.Tensor:
        items = items[torch.randperm(len(items), generator=generator)]
        return items[labels[items].argsort(stable=True)]

    everything, folds = by_class(torch.arange(len(labels))), []
    for fold in range(NUM_FOLDS):
        test = everything[fold::NUM_FOLDS]
        rest = by_class(everything[~torch.isin(everything, test)])
        validation = rest[::NUM_FOLDS]
        train = rest[~torch.isin(rest, validation)]
        folds.append(Fold(train.tolist(), validation.tolist(), test.tolist()))
    return folds
