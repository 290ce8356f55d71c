"""The data-field patent, step by step, in plain loops."""

import math


def data_field(points, parts):
    """Each point's cluster, or -1."""
    axes = range(len(points[0]))
    low = [min(point[axis] for point in points) for axis in axes]
    sides = [(max(point[axis] for point in points) - low[axis]) / parts for axis in axes]
    sigma = max(sides)
    homes = [tuple(min(int((point[a] - low[a]) / sides[a]), parts - 1) for a in axes) for point in points]

    members = {}
    for point, home in zip(points, homes, strict=True):
        members.setdefault(home, []).append(point)
    mass = {cell: len(inside) for cell, inside in members.items()}
    centroid = {cell: [sum(p[a] for p in inside) / len(inside) for a in axes] for cell, inside in members.items()}

    potential, slope = {}, {}
    for cell, here in centroid.items():
        potential[cell], gradient = 0, [0 for _ in axes]
        for other, there in centroid.items():
            pull = mass[other] * math.exp(-((math.dist(here, there) / sigma) ** 2))
            potential[cell] += pull
            for axis in axes:
                gradient[axis] += pull * 2 * (there[axis] - here[axis]) / sigma**2
        slope[cell] = math.hypot(*gradient)

    def neighbours(cell):
        return [other for other in mass if sum(abs(a - b) for a, b in zip(cell, other, strict=True)) == 1]

    def grow(cell):
        grown = {cell}
        for other in neighbours(cell):
            if potential[other] < potential[cell] and slope[other] > slope[cell]:
                grown |= grow(other)
        return grown

    clusters = [grow(cell) for cell in mass if all(potential[cell] > potential[o] for o in neighbours(cell))]
    grown = set().union(*clusters)
    threshold = sum(mass[cell] for cell in grown) / len(grown)
    merged = []
    for cluster in clusters:
        cluster = {cell for cell in cluster if mass[cell] >= threshold}
        sharing = [other for other in merged if other & cluster]
        merged = [other for other in merged if not other & cluster] + [cluster.union(*sharing)]
    return [next((label for label, cluster in enumerate(merged) if home in cluster), -1) for home in homes]
