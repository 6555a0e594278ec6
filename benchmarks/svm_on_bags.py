"""A plain linear SVM on a corpus's bags, fitted on all the speakers that a fold does not test.

    python benchmarks/svm_on_bags.py SHARDS

C is chosen by cross-validation over those speakers.
"""

import sys

import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import LinearSVC

from emoshard.model.loader import ShardLoader


def whole(fold, role):
    (batch,) = ShardLoader(sys.argv[1], fold, role, members=["bags.npz"], batch_size=10**6)
    return batch["bags"][:, 0].numpy(), batch["label"].numpy(), np.array(batch["speaker"])


def main():
    scores = []
    for fold in range(len(ShardLoader(sys.argv[1], 0, "test").index.folds)):
        bags, labels, speakers = map(
            np.concatenate, zip(whole(fold, "train"), whole(fold, "val"), strict=True)
        )
        svm = LinearSVC(dual=True, random_state=0, max_iter=5000)
        search = GridSearchCV(svm, {"C": [0.003, 0.01, 0.03, 0.1]}, cv=GroupKFold(5))
        scores.append(search.fit(bags, labels, groups=speakers).score(*whole(fold, "test")[:2]))
        print(f"fold {fold}: {scores[-1]:.1%} with {search.best_params_}", flush=True)
    print(f"mean: {np.mean(scores):.1%}")


if __name__ == "__main__":
    main()
