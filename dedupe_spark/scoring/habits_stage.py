"""Learn the habits of the table's words from a sample of its candidate pairs, before any pair is scored."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dedupe_spark.arrays import distinct, positions_of_ends, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.scoring.kinds import PARTNERS
from dedupe_spark.scoring.pair_batches import pair_batches
from dedupe_spark.scoring.sampling import is_drawn, share_drawn
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.habits import COUNTS, WordHabits
from dedupe_spark.spark.kinds import COUNT, HASH, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_TALLIES = declare("word tallies", word=HASH, word_class=COUNT, **dict.fromkeys(COUNTS, COUNT))


def learn_habits(paired: Shards, config: Config, frequencies: Any, records: int) -> WordHabits:
    """`paired` has CANDIDATES, with their ends in FEATURES and PARTNERS."""
    tallies = paired.step(partial(_tally, config, frequencies, share_drawn(records))).collect(_TALLIES)
    return WordHabits.from_tallies(tallies[_TALLIES])


def _tally(config: Config, frequencies: Any, share: float, inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox[CANDIDATES]
    if not len(pairs := pairs.filter(is_drawn(to_numpy(pairs["left"]), share))):
        return
    records = inbox.joined(FEATURES, PARTNERS)
    left, right = positions_of_ends(records["record_hash"], pairs)
    left, right = np.divmod(distinct(left << 32 | right), 1 << 32)
    for batch in pair_batches(records, left, right, config.room):
        yield Parcel(_TALLIES, Comparer(batch.records, config, frequencies.value).tally_words(batch.left, batch.right))
