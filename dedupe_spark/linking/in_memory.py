"""Link two tables of text in this process, for experiments and tests that need no JVM."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.inference.resolve import sample_size
from dedupe_spark.linking.matching import Request, as_feed, link_to_records
from dedupe_spark.linking.settings import Sample, settle
from dedupe_spark.linking.stage import LINK_ROWS
from dedupe_spark.pipeline.in_memory import as_arrow, hashes_of_ids, raw_shards
from dedupe_spark.pipeline.matching import Job
from dedupe_spark.records.distribute_stage import as_sampled


def links_of(
    feed: pd.DataFrame,
    master: pd.DataFrame,
    config: ConfigSource = None,
    top: int = 1,
    decisions: Sequence[ResolvedDecision] = (),
) -> pd.DataFrame:
    """The table `links`. Both sides have a column `id`."""
    settled = settle(_sample(feed), _sample(master), load_config(config))
    columns = {name: feed[settled.headers[name]] if name in settled.headers else None for name in master.columns}
    raw = as_feed(raw_shards(pd.DataFrame(columns | {"id": feed.id}), settled.config), 1)
    request = Request(raw, len(feed), settled.paired_fields, top, decisions)
    linked = link_to_records(request, raw_shards(master, settled.config), Job(settled.config, len(feed) + len(master)))
    return linked.rows.collect(LINK_ROWS)[LINK_ROWS].to_pandas().sort_values(["record_id", "rank"], ignore_index=True)


def _sample(records: pd.DataFrame) -> Sample:
    drawn = np.argsort(hashes_of_ids(records.id))[: sample_size(len(records.columns))]
    return Sample(as_sampled(as_arrow(records).take(drawn)), len(records), ("id", None))
