"""Shuffling by hash, which no library version, listing order or machine can change."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_VALIDATION_SHARE = 1 / 8


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def deal(strata: Mapping[str, str], count: int, seed: int) -> list[list[str]]:
    """Deal the names into `count` groups that differ by at most one in size and in each stratum."""
    order = sorted(shuffled(strata, seed), key=strata.__getitem__)
    return [order[first::count] for first in range(count)]


def take_balanced(pool: Sequence[str], strata: Mapping[str, str], share: float) -> set[str]:
    """The first `share` of the pool, at least one name, with each stratum in proportion."""
    totals = Counter(strata[name] for name in pool)
    seen: Counter[str] = Counter()
    places = {}
    for name in pool:
        seen[stratum := strata[name]] += 1
        places[name] = (seen[stratum] - 0.5) / totals[stratum]
    return set(sorted(pool, key=places.__getitem__)[: max(round(len(pool) * share), 1)])


def validation_of(pool: Sequence[str], strata: Mapping[str, str]) -> set[str]:
    return take_balanced(pool, strata, _VALIDATION_SHARE)
