"""Candidates by a coarse fingerprint of title, grid cell and date.

A record is filed in each of its grid cells, under its undated title and under the rarer half of its words: titles
that share half their words share one of those. The date only orders a bucket, so a series stays in one.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import (
    Array,
    as_matrix,
    combine,
    contiguous,
    cross,
    from_matrix,
    rank_in_run,
    run_starts,
    to_numpy,
)
from dedupe_spark.candidates import buckets
from dedupe_spark.config.models import Config, Fingerprint
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import value_name
from dedupe_spark.values import extents, periods, word_sets
from dedupe_spark.values.lexicon import load_lexicon

# As `sources.reaches`: for the buckets of a whole title, and of one word.
TITLE_REACH, WORD_REACH = (10, 150), (4, 100)
_LEAST_OVERLAP = 0.5  # of titles and of extents
_MOST_WORDS = 8
_DAY_BITS = 22


def fingerprint_rows(
    records: pa.Table, wanted: Fingerprint, config: Config, frequencies: Frequencies
) -> tuple[Array, pa.Table]:
    """The row of a record for each bucket that it is in, and beside it what `fingerprint_pairs` needs."""

    def values(field: str | None) -> pa.Array:
        return contiguous(records[value_name(field)]) if field else pa.nulls(len(records), pa.string())

    owners, words, _ = word_sets.word_hashes(values(wanted.title))
    counts, bits = np.bincount(owners, minlength=len(records)), np.zeros(len(records), np.uint64)
    np.bitwise_or.at(bits, owners, np.uint64(1) << (words & np.uint64(63)))
    order = np.lexsort((words, frequencies.log_count(words), owners))
    owners, words = owners[order], words[order]
    is_telling = (rank_in_run(run_starts(owners)) <= counts[owners] // 2) & (frequencies.log_count(words) > 0)
    owners, words = owners[is_telling], words[is_telling]
    is_kept = rank_in_run(run_starts(owners)) < _MOST_WORDS

    titles = word_sets.word_hashes(word_sets.undated(values(wanted.title), load_lexicon(config.word_lists)))[2]
    titled = np.flatnonzero(titles)
    owners, terms = np.append(titled, owners[is_kept]), np.append(~titles[titled], words[is_kept])
    boxes = extents.boxes_of(values(wanted.extent))
    cell_owners, cells = extents.grid_cells(boxes)
    term, cell = cross(owners, cell_owners, len(records))
    rows = owners[term]

    first_days = np.nan_to_num(periods.spans_of(values(wanted.period))[:, 0])
    days = (first_days.clip(-(1 << _DAY_BITS - 1), (1 << _DAY_BITS - 1) - 1) + (1 << _DAY_BITS - 1)).astype(np.uint64)
    return rows, pa.table(
        {
            "bucket": combine(combine(terms[term], cells[cell]), groups_of(records)[rows]),
            "order": (titles << np.uint64(_DAY_BITS) | days)[rows],
            "is_title": term < len(titled),
            "box": from_matrix(boxes.astype(np.float32)[rows]),
            "word_bits": bits[rows],
            "words": counts.astype(np.int16)[rows],
        }
    )


def fingerprint_pairs(rows: pa.Table) -> Iterator[Array]:
    """Pairs of positions, less those whose extents or words plainly overlap by less than half."""
    boxes, bits, words = as_matrix(rows["box"]), to_numpy(rows["word_bits"]), to_numpy(rows["words"])
    bucket, order, record_hashes, is_title = (
        to_numpy(rows[name]) for name in ("bucket", "order", "record_hash", "is_title")
    )
    for by_title, reach in ((True, TITLE_REACH), (False, WORD_REACH)):
        some = np.flatnonzero(is_title == by_title)
        for found in buckets.neighbours(bucket[some], order[some], record_hashes[some], *reach):
            pairs = some[found]
            if not by_title:
                one, other = bits[pairs]
                most_shared = (words[pairs] - np.bitwise_count([one & ~other, other & ~one])).min(axis=0)
                pairs = pairs[:, most_shared >= _LEAST_OVERLAP * (words[pairs].sum(axis=0) - most_shared)]
            yield pairs[:, ~(extents.intersection_over_union(*boxes[pairs].astype(float)) < _LEAST_OVERLAP)]
