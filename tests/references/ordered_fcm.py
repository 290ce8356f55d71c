"""Slow, obvious versions of ordered fuzzy c-means and of the searches behind its refined variant."""

from itertools import combinations, combinations_with_replacement, pairwise, product

import numpy as np


def objective(samples, memberships, fuzzifier):
    """J and the centres, computed in full."""
    weights = memberships**fuzzifier
    centres = weights.T @ samples / weights.sum(axis=0)[:, None]
    return (weights * ((samples[:, None] - centres) ** 2).sum(axis=2)).sum(), centres


def _offer(samples, memberships, row, pair, fuzzifier):
    _, centres = objective(samples, memberships, fuzzifier)
    distances = np.linalg.norm(samples[row] - centres[pair], axis=1)
    offered = memberships.copy()
    offered[row] = 0
    if fuzzifier == 1 or distances.min() == 0:
        offered[row, pair[distances.argmin()]] = 1
    else:
        offered[row, pair] = [1 / ((own / distances) ** (2 / (fuzzifier - 1))).sum() for own in distances]
    return offered


def patent(samples, count, fuzzifier, tolerance=1e-6, sweeps=100):
    """Bounds, dense memberships, and J at the start and after each accepted move."""
    path = np.r_[0, np.linalg.norm(np.diff(samples, axis=0), axis=1).cumsum()]
    bounds = [0, *(np.argmax(path > part * path[-1] / count) for part in range(1, count)), len(samples)]
    memberships = np.eye(count)[np.repeat(range(count), np.diff(bounds))]
    history = [objective(samples, memberships, fuzzifier)[0]]
    for _ in range(sweeps):
        moves = len(history)
        for phase, (start, stop) in enumerate(pairwise(bounds)):
            middle = (start + stop) // 2
            for lower, rows in ((phase - 1, range(start, middle)), (phase, reversed(range(middle, stop)))):
                for row in rows if 0 <= lower < count - 1 else []:
                    offered = _offer(samples, memberships, row, [lower, lower + 1], fuzzifier)
                    if not offered.any(axis=0).all():
                        break
                    value = objective(samples, offered, fuzzifier)[0]
                    if value >= history[-1] - tolerance * history[0] / len(samples):
                        break
                    memberships = offered
                    history.append(value)
        for phase in range(1, count):
            while bounds[phase] + 1 < bounds[phase + 1] and memberships[bounds[phase], phase - 1] > 0.5:
                bounds[phase] += 1
            while bounds[phase] - 1 > bounds[phase - 1] and memberships[bounds[phase] - 1, phase] > 0.5:
                bounds[phase] -= 1
        if len(history) == moves:
            break
    return bounds, memberships, history


def best_split(cost, length, count):
    """Tries every split of `range(length)`; `cost(start, stop)` prices a part."""
    splits = ([0, *inner, length] for inner in combinations(range(1, length), count - 1))
    return min((sum(cost(*part) for part in pairwise(edges)), edges) for edges in splits)


def level_cost(samples, weights, floors, sloped):
    cost = 0
    for column, weight, floor, slope in zip(samples.T, weights, floors, sloped, strict=True):
        times = np.flatnonzero(~np.isnan(column))
        if len(times) > 1:
            line = np.polyval(np.polyfit(times, column[times], int(slope)), times)
            cost += weight * len(times) * np.log(1 + np.mean((column[times] - line) ** 2) / floor)
    return cost


def best_path(costs, owners, change_cost):
    def total(path):
        changes = sum(owners[one] != owners[other] or other < one for one, other in pairwise(path))
        return sum(row[piece] for row, piece in zip(costs, path, strict=True)) + change_cost * changes

    return list(min(product(range(len(owners)), repeat=len(costs)), key=total))


def greedy_removals(cost, length):
    """Inner edges in the order that removing the cheapest takes them, with what each removal costs."""
    edges, removals = list(range(length + 1)), []
    while len(edges) > 2:
        trios = zip(edges, edges[1:], edges[2:], strict=False)
        rise, edge = min((cost(a, c) - cost(a, b) - cost(b, c), b) for a, b, c in trios)
        edges.remove(edge)
        removals.append((edge, rise))
    return removals


def best_alignment(costs, edges, shortest, skip_cost):
    """Tries every way to give the cells to the phases in order."""

    def price(phase, start, stop):
        if start == stop:
            return skip_cost
        return costs[start:stop, phase].sum() if edges[stop] - edges[start] >= shortest else np.inf

    cells, phases = costs.shape
    ways = ([0, *inner, cells] for inner in combinations_with_replacement(range(cells + 1), phases - 1))
    return edges[min(ways, key=lambda way: sum(price(p, *part) for p, part in enumerate(pairwise(way))))]


def nearest_apart(queries, candidates, own, near, count):
    found = np.full((len(queries), count), -1)
    for index, query in enumerate(queries):
        distances = np.linalg.norm(candidates - query, axis=1)
        distances[slice(*own[index])] = np.inf
        for rank in range(count):
            if np.isfinite(distances).any():
                found[index, rank] = distances.argmin()
                distances[slice(*near[found[index, rank]])] = np.inf
    return found


def trim_spikes(values, noise, reach):
    """Clip each value to the median of the five around it, give or take `reach` times the noise there."""
    trimmed = values.copy()
    for row in range(len(values)):
        first = np.clip(row - 2, 0, len(values) - 5)
        steps = np.abs(np.diff(values[max(row - 8, 0) : row + 9]))
        limit = reach * max(noise, np.quantile(steps, 0.5, method="lower") / 2)
        middle = np.median(values[first : first + 5])
        trimmed[row] = np.clip(values[row], middle - limit, middle + limit)
    return trimmed
