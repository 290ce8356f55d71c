"""The parts of the chooser's score, and the filling of blanks, by scikit-learn and plain loops."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import normalized_mutual_info_score, silhouette_score


def modularity(points, labels, neighbours=10, resolution=0.3):
    nearest = np.argsort(cdist(points, points), axis=1)[:, 1 : neighbours + 1]
    inside = np.mean([labels[row] == labels[other] for row in range(len(points)) for other in nearest[row]])
    return inside - resolution * sum(np.mean(labels == label) ** 2 for label in set(labels))


def score_parts(points, labels, hills):
    """For clusters of like size, and no more of them than there are hills."""
    return {
        "silhouette": silhouette_score(points, labels),
        "modularity": modularity(points, labels),
        "valleys": normalized_mutual_info_score(hills, labels),
    }


def filled(rows, donors):
    rows = rows.copy()
    for row in rows:
        blank = np.isnan(row)
        row[blank] = min(donors, key=lambda donor: np.nansum((row - donor) ** 2))[blank]
    return rows
