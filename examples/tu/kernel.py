"""The WL subtree kernel of Shervashidze et al. (2011): colour counts into an SVM."""

import itertools
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.svm import SVC
from torch_geometric.data import Batch, Data

from pyg_expressive.transforms import WLColors
from tu.data import Fold

ROUNDS = 5
PENALTIES = (0.1, 1.0, 10.0, 100.0)


def gram_matrices(graphs: list[Data]) -> list[np.ndarray]:
    """The normalised kernel after 1, 2, … rounds."""
    batch = WLColors(rounds=ROUNDS, round_color_name="rounds")(Batch.from_data_list(graphs))
    total, matrices = np.zeros((len(graphs), len(graphs))), []
    for colors in batch.rounds.t():
        columns = colors.unique(return_inverse=True)[1].numpy()
        shape = (len(graphs), columns.max() + 1)
        counts = csr_array((np.ones(len(columns)), (batch.batch.numpy(), columns)), shape)
        total += (counts @ counts.T).toarray()
        norms = np.sqrt(total.diagonal()).clip(min=1)
        matrices.append(total / np.outer(norms, norms))
    return matrices[1:]


def run_fold(matrices: list[np.ndarray], labels: np.ndarray, fold: Fold) -> dict[str, Any]:
    """The number of rounds and the penalty are chosen as a network's epoch is."""

    def accuracy(matrix: np.ndarray, penalty: float, part: list[int]) -> float:
        svm = SVC(C=penalty, kernel="precomputed")
        svm.fit(matrix[np.ix_(fold.train, fold.train)], labels[fold.train])
        return svm.score(matrix[np.ix_(part, fold.train)], labels[part])

    choices = list(itertools.product(matrices, PENALTIES))
    scores = [accuracy(*choice, fold.validation) for choice in choices]
    result: dict[str, Any] = {"validation_accuracy": scores}
    if fold.test:
        result["test_accuracy"] = accuracy(*choices[int(np.argmax(scores))], fold.test)
    return result
