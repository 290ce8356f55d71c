"""Compares new data with the live fit's.

Days differ, so a figure is set beside that of the fit's most similar date, and may differ from it by somewhat more
than those dates do among themselves. Few items, or few of the fit's ids, may differ by chance too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shoal.kinds.vitals import DECILE_SPAN, PROFILE_POINTS, Vitals
from shoal.wording import number, percent

DATE_SLACK = 1.5  # Times the way from a date to its most similar one.
SHARES = 0.2  # Of the items, in other clusters than usual.
TIMING, LEVELLED = 0.3, 0.4  # Of the mean shape's own size: how far it may be off, and below which it is flat.
RATIO = 2.0  # Of a level or a spread.
NOVEL, REJECTED = 0.2, 0.1  # Beyond the fit's own shares.
INTERVAL_RATIO = 1.4
LEAST_MIX = 20  # Fewer items, such as a correction for one street, may well be all of a kind.
CHANCE = 4.0  # In standard errors.
GRAVE_RATIO = 10.0  # No season does this.


class Check(NamedTuple):
    name: str
    value: float | None
    usual: float | None
    passed: bool
    message: str
    is_grave: bool = False  # Whether it failed so badly that a refit is held back.


def _independent_items(now: Vitals, usual: Vitals) -> int:
    """A few of a fleet's meters stay a few meters, however many days they bring."""
    return max(
        min(now.n_ids, int(now.counts[0])) if 2 * now.n_ids < usual.n_ids and now.n_ids else int(now.counts[0]), 1
    )


def _distances(rows: ArrayLike, others: np.ndarray, metric: str = "euclidean") -> np.ndarray:
    from scipy.spatial.distance import cdist  # Slow to import, and a first fit has nothing to check.

    return cdist(rows, others, metric)


def _nearest_date(now: np.ndarray, usual: np.ndarray, metric: str) -> tuple[float, float]:
    """The distance to the nearest row of `usual`, and that which nine of its dates in ten have to another."""
    distance = float(_distances(now[None], usual, metric).min())
    if len(usual) < 3:
        return distance, 0.0
    between = _distances(usual[1:], usual[1:], metric) + np.diag(np.full(len(usual) - 1, np.inf))
    return distance, float(np.quantile(between.min(axis=1), 0.9))


def _further_noise(items: int, usual: Vitals) -> float:
    """A standard error of a unit quantity, less what the fit's dates have too."""
    of_dates = 1 / np.median(usual.counts[1:]) if len(usual.counts) >= 3 else -1 / usual.counts[0]
    return float(np.sqrt(max(1 / items - of_dates, 0)))


def _shares(shares: np.ndarray, items: int, usual: Vitals) -> Check:
    distance, ordinary = (value / 2 for value in _nearest_date(shares, usual.shares, "cityblock"))
    limit = max(SHARES, DATE_SLACK * ordinary) + np.sqrt(len(shares)) * _further_noise(items, usual)
    message = f"The clusters' shares differ from the usual by {percent(distance)} of the items."
    return Check("shares", distance, ordinary, bool(distance <= limit), message)


def _timing(now: Vitals, items: int, usual: Vitals) -> Check:
    """A new mix of clusters changes the mean shape too, but neither shifts nor levels it, so those count sooner."""
    distance, between_dates = _nearest_date(now.profile[0], usual.profile, "euclidean")
    size, noise = max(float(np.linalg.norm(usual.profile[0])), 1e-6), DATE_SLACK * _further_noise(items, usual)
    excess = (distance - noise) / max(TIMING * size, between_dates)
    channels = now.profile[0].reshape(-1, PROFILE_POINTS)
    shifted = [np.roll(channels, points, axis=1).ravel() for points in range(1, PROFILE_POINTS)]
    is_shifted = excess > 1 and _distances(shifted, usual.profile).min() < distance / 2
    is_grave = bool(is_shifted or (excess > 1 and np.linalg.norm(channels) < LEVELLED * size))
    message = f"The mean shape differs from the usual one by {distance / size:.0%} of its size."
    message += " It looks shifted, as by a wrong clock." if is_shifted else ""
    return Check("timing", distance / size, between_dates / size, excess <= 2 and not is_grave, message, is_grave)


def _worst_column(
    name: str, values: np.ndarray, usual: np.ndarray, excess: np.ndarray, grave: np.ndarray, columns: list[str]
) -> Check:
    """`excess` is above 1 in the columns that fail."""
    worst = int(np.nan_to_num(excess).argmax())
    value, typical, failed = float(values[worst]), float(usual[worst]), bool(excess[worst] > 1)
    message = f"The {name} of {columns[worst]} is {number(value)}, against a usual {number(typical)}."
    return Check(name, value, typical, not failed, message, failed and bool(np.any(grave & (excess > 1))))


def _by_ratio(name: str, values: np.ndarray, usual: np.ndarray, noise: np.ndarray, columns: list[str]) -> Check:
    """`usual` has a row for each date. A column that is usually 0 has no ratio."""
    with np.errstate(divide="ignore", invalid="ignore"):
        beyond = np.log(np.maximum(np.maximum(values / usual.max(axis=0), usual.min(axis=0) / values), 1))
    beyond = np.where(usual[0] > 0, beyond, 0)
    excess = beyond / (np.log(RATIO) + CHANCE * noise)
    return _worst_column(name, values, usual[0], excess, beyond > np.log(GRAVE_RATIO), columns)


def _of_values(now: Vitals, order: list[int], items: int, usual: Vitals, columns: list[str], kind: str) -> list[Check]:
    level, spread = now.level[0, order], now.spread[0, order]
    if kind == "curves":
        noise = 1.25 * usual.variety * _further_noise(items, usual)  # A median's.
        return [
            _by_ratio("level", level, usual.level, noise[0], columns),
            _by_ratio("spread", spread, usual.spread, noise[1], columns),
        ]
    # A stretch of a sequence may lie in any one phase, and so anywhere in the range, and be as calm as that phase is.
    low, high = usual.variety if kind == "segment" else (usual.level[0], usual.level[0])
    span = np.maximum(usual.variety[1] - usual.variety[0], DECILE_SPAN * usual.spread[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        spans = np.where(span > 0, np.maximum(level - high, low - level) / span, 0)
    if kind == "segment" or items < 30:
        counted = np.where((spread == 0).all() & (items >= 30), 0, np.maximum(spread, usual.spread[0]))
    else:  # A rare flag may be all zeros by chance.
        counted = np.where(usual.variety[1] > usual.variety[0], spread, usual.spread[0])
    by_ratio = _by_ratio("spread", counted, usual.spread, np.full(len(order), items**-0.5), columns)
    return [
        _worst_column("level", level, usual.level[0], spans / (1 + CHANCE / items**0.5), spans > GRAVE_RATIO, columns),
        by_ratio,
    ]


def _share_of(name: str, what: str, value: float, usual: float, allowed: float, items: int) -> Check:
    limit = usual + allowed + CHANCE * np.sqrt((usual + 0.01) / items)
    return Check(
        name,
        value,
        usual,
        bool(value <= limit),
        f"{percent(value)} of the items {what}, against a usual {percent(usual)}.",
    )


def compare_vitals(
    now: Vitals, shares: np.ndarray, novel: float, order: list[int], usual: Vitals, columns: list[str], kind: str
) -> list[Check]:
    """`shares` and `novel` are the live model's verdict on the new data. `order` finds its `columns` there."""
    items = _independent_items(now, usual)
    has_mix = items >= LEAST_MIX and kind != "segment"
    checks = [_shares(shares, items, usual)] if has_mix else []
    checks += _of_values(now, order, items, usual, columns, kind)
    if has_mix and kind == "curves" and now.profile.shape[1] == usual.profile.shape[1] and order == sorted(order):
        checks.append(_timing(now, items, usual))
    checks.append(_share_of("novel", "are novel", novel, usual.novel, NOVEL, items))
    checks.append(_share_of("rejected", "were rejected", now.rejected, usual.rejected, REJECTED, items))
    if now.interval and usual.interval:
        passed = 1 / INTERVAL_RATIO < now.interval / usual.interval < INTERVAL_RATIO
        message = f"Readings are {number(now.interval)} apart, against a usual {number(usual.interval)}."
        checks.append(Check("interval", now.interval, usual.interval, passed, message))
    return checks
