"""Hash tables of uint64 keys whose upper bits are well mixed. No key is 0."""

import numpy as np

from shoal.numerics.jit import kernel, read_only


@kernel
def _slot(table: np.ndarray, key: np.uint64) -> np.uint64:
    """Where `key` is, or belongs, by linear probing in (slots,) `table`, whose length is a power of two."""
    mask = np.uint64(len(table) - 1)
    slot = (key >> np.uint64(32)) & mask
    while table[slot] != key and table[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _fill(keys: np.ndarray, table: np.ndarray, numbers: np.ndarray, found: np.ndarray) -> None:
    """Put (n,) `keys` in the empty (slots,) `table` and `numbers`, and their numbers in (n,) `found`."""
    count = 0
    for row in range(len(keys)):
        slot = _slot(table, keys[row])
        if table[slot] == 0:
            table[slot] = keys[row]
            numbers[slot] = count
            count += 1
        found[row] = numbers[slot]


@kernel
def _number(keys: np.ndarray, table: np.ndarray, numbers: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(keys)):
        slot = _slot(table, keys[row])
        found[row] = numbers[slot] if table[slot] else -1


def tabulate(keys: np.ndarray, room: float = 1.5) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A hash table of the keys, its slots' numbers, and each key's number in order of first appearance."""
    size = 1 << int(room * len(keys)).bit_length()
    table = np.zeros(size, np.uint64)
    numbers = np.zeros(size, np.int32)
    found = np.empty(len(keys), np.int32)
    _fill(read_only(keys), table, numbers, found)
    return table, numbers, found


def look_up(keys: np.ndarray, table: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each key's number in the table, or -1."""
    found = np.empty(len(keys), np.int32)
    _number(read_only(keys), read_only(table), read_only(numbers), found)
    return found


def distinct_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In order of first appearance, and each key's place among them."""
    numbers = tabulate(keys)[2]
    distinct = np.empty(numbers.max(initial=-1) + 1, np.uint64)
    distinct[numbers] = keys
    return distinct, numbers
