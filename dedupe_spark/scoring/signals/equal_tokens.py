"""The compiled part of alignment: match the tokens that have an equal, and list the meetings of those left over."""

from typing import Any

import numpy as np

from dedupe_spark.arrays import GOLDEN, Array
from dedupe_spark.compiled import helper, kernel, record_type, records_of
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values.tokens import Shape, Vocabulary

MOST_LEFTOVERS = 24  # of one record; crossing them costs the square
JOIN_SLOTS = 1 << 16
TOKEN = record_type(
    [
        ("pair", np.int32),
        ("entry", np.int32),  # in `Tokens`
        ("id", np.int32),
        ("field", np.int16),
        ("match", np.int8),
        ("is_moved", bool),  # its equal stands only in a field of lower `_rank`
    ]
)
MEETING = record_type([("mine", np.int32), ("theirs", np.int32), ("is_hopeful", bool), ("is_swap", bool)])
_LONGEST_JOIN = 3
_SHORTEST_JOINED_NUMBER = 5  # "010 10702" is a spaced code, but "1 5" is not 15
_NONE, _SAME, _JOINED = int(Match.NONE), int(Match.SAME), -1
_SCATTER = GOLDEN.view(np.int64)


def words_of(vocabulary: Vocabulary) -> Array:
    """What `match_equals` needs to know of each distinct token."""
    shapes, (hashes, shifts) = vocabulary.shapes, vocabulary.joinable_hashes
    is_numeric = (shapes == Shape.NUMBER) | (shapes == Shape.QUANTITY)
    return records_of(
        hash=hashes.view(np.int64),
        shift=shifts.view(np.int64),
        letters=vocabulary.letter_sets.view(np.int64),
        length=vocabulary.lengths.astype(np.int32),
        may_be_joined=~is_numeric | (vocabulary.lengths >= _SHORTEST_JOINED_NUMBER),
        is_gram=shapes == Shape.GRAM,
        is_code=shapes == Shape.CODE,
        is_special=vocabulary.is_special,
    )


@kernel(compiled_from=3000, counting="side")
def lay_out(records: Array, offsets: Array, ids: Array, fields: Array, side: Array) -> None:
    """Fill a side with the tokens of these records, one for each pair."""
    at = 0
    for pair in range(len(records)):
        for entry in range(offsets[records[pair]], offsets[records[pair] + 1]):
            token = side[at]
            token.pair, token.entry, token.id, token.field = pair, entry, ids[entry], fields[entry]
            token.match, token.is_moved = _NONE, False
            at += 1


@kernel(compiled_from=3000, counting="left")
def match_equals(
    left_offsets: Array,
    right_offsets: Array,
    words: Array,
    fields: Array,
    left: Array,
    right: Array,
    seen: Array,
    joinable: Array,
    leftovers: Array,
    meetings: Array,
) -> int:
    """Returns the number of meetings. `seen` and `joinable` hold turns, so that they need no clearing."""
    met = 0
    for pair in range(len(left_offsets) - 1):
        my_start, their_start = left_offsets[pair], right_offsets[pair]
        one, other = left[my_start : left_offsets[pair + 1]], right[their_start : right_offsets[pair + 1]]
        _match_same(one, other, fields, seen, 2 * pair + 1)
        _match_same(other, one, fields, seen, 2 * pair + 2)
        _match_joined(one, other, words, joinable, 2 * pair + 1)
        _match_joined(other, one, words, joinable, 2 * pair + 2)
        mine, theirs = _settle(one, words, fields, leftovers[0]), _settle(other, words, fields, leftovers[1])
        for my_at in leftovers[0, :mine]:
            for their_at in leftovers[1, :theirs]:
                if _meet(one[my_at], other[their_at], words, fields, meetings[met]):
                    meetings[met].mine, meetings[met].theirs = my_start + my_at, their_start + their_at
                    met += 1
    return met


@helper
def _match_same(one: Array, other: Array, fields: Array, seen: Array, turn: int) -> None:
    for token in other:
        seen[token.id] = max(seen[token.id], 3 * turn + _rank(fields[token.field]))
    for token in one:
        if seen[token.id] >= 3 * turn:
            token.match, token.is_moved = _SAME, seen[token.id] < 3 * turn + _rank(fields[token.field])


@helper
def _rank(field: Any) -> int:
    """A token that is found only in a field of lower rank may still have a typo in one of its own."""
    return 2 if field.is_title else 0 if field.is_long_text else 1


@helper
def _match_joined(spaced: Array, joined: Array, words: Array, joinable: Array, turn: int) -> None:
    """Mark runs such as `rx 410` on one side, and `rx410` on the other."""
    for token in joined:
        joinable[_slot(words[token.id].hash)] = turn
    next_open = len(spaced) + _LONGEST_JOIN
    for start in range(len(spaced) - 1, -1, -1):
        if spaced[start].match != _SAME:
            next_open = start
        if next_open - start >= _LONGEST_JOIN:
            continue
        run = words[spaced[start].id].hash
        for last in range(start + 1, min(start + _LONGEST_JOIN, len(spaced))):
            if spaced[last].field != spaced[start].field:
                break
            run = run * words[spaced[last].id].shift + words[spaced[last].id].hash
            if joinable[_slot(run)] != turn:
                continue
            for token in joined:
                if words[token.id].hash == run and words[token.id].may_be_joined:
                    token.match = token.match or _JOINED
                    for part in spaced[start : last + 1]:
                        part.match = part.match or _JOINED


@helper
def _slot(hashed: np.int64) -> np.int64:
    return hashed * _SCATTER >> 48 & JOIN_SLOTS - 1


@helper
def _settle(side: Array, words: Array, fields: Array, leftovers: Array) -> int:
    """List the tokens with no equal. Those that may be swapped all stay, so that one more equal takes no match away."""
    for token in side:
        if token.match == _JOINED:
            token.match = _SAME
    count = 0
    for at in range(len(side)):
        token, field = side[at], fields[side[at].field]
        if token.match == _NONE and words[token.id].is_gram and _is_bridge(side, at, words):
            token.match = _SAME
        is_open = token.match == _NONE or token.is_moved or field.is_swappable
        is_wanted = not field.is_of_listing and (not field.is_long_text or words[token.id].is_code)
        if is_open and is_wanted and count < MOST_LEFTOVERS:
            leftovers[count] = at
            count += 1
    return count


@helper
def _is_bridge(side: Array, at: int, words: Array) -> bool:
    """A character pair between two matched ones only straddles a space or a change of word order."""
    if at == 0 or at == len(side) - 1:
        return False
    before, after = side[at - 1], side[at + 1]
    are_matched = before.match == _SAME and after.match == _SAME
    return are_matched and before.field == after.field and words[before.id].is_gram and words[after.id].is_gram


@helper
def _meet(mine: Any, theirs: Any, words: Array, fields: Array, meeting: Any) -> bool:
    """Whether two leftovers are worth a closer look."""
    my_field, their_field = fields[mine.field], fields[theirs.field]
    if (mine.match != _NONE and theirs.match != _NONE) or my_field.families != their_field.families:
        return False
    meeting.is_swap = my_field.is_swappable and mine.field != theirs.field
    are_open = (mine.match == _NONE or mine.is_moved) and (theirs.match == _NONE or theirs.is_moved)
    if not (meeting.is_swap or are_open):
        return False
    one, other = words[mine.id], words[theirs.id]
    meeting.is_hopeful = _may_be_alike(one, other)
    are_personal = my_field.is_personal and their_field.is_personal
    return meeting.is_hopeful or are_personal or (one.is_special and other.is_special)


@helper
def _may_be_alike(one: Any, other: Any) -> bool:
    """One has all the other's letters, or they are about as long and differ in at most three."""
    unshared = one.letters ^ other.letters
    if unshared & one.letters == 0 or unshared & other.letters == 0:
        return True
    for _ in range(3):
        unshared &= unshared - 1
    return unshared == 0 and abs(one.length - other.length) <= 2
