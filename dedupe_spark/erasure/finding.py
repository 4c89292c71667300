"""Tell which records some ids mean in each run. An earlier run may spell an id otherwise, or give it to another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dedupe_spark.config.models import Config
from dedupe_spark.erasure.kept_run import KeptRun
from dedupe_spark.errors import InputError
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.spelling import plain_number, spellings


class _Hit(NamedTuple):
    run: KeptRun
    own: RecordKey  # as that run names the record
    key: RecordKey  # as the published run would
    has_other_ids: bool  # whether the run's ids come from a column that need not be today's


class _Meant(NamedTuple):
    """The hits of one asked id."""

    key: RecordKey  # with the source, if just one has the id
    sure: list[_Hit]
    doubtful: list[_Hit]
    rivals: list[_Hit]  # of other sources


@dataclass(frozen=True)
class Found:
    records: list[RecordKey] = field(default_factory=list)  # those asked for that some run names
    unknown: list[RecordKey] = field(default_factory=list)
    in_runs: dict[str, set[RecordKey]] = field(default_factory=lambda: defaultdict(set))  # as each names them
    spelt: set[RecordKey] = field(default_factory=set)  # every way in which a person's file may name them
    spared: list[str] = field(default_factory=list)  # an earlier run's records that have only the id in common


def find_records(runs: Sequence[KeptRun], asked: Sequence[RecordKey], today: Config) -> Found:
    """A key with no source names the record of any source. Raises InputError if there are several."""
    ids, by_number = {each for key in asked for each in spellings(key.id)}, defaultdict(list)
    for hit in (hit for run in runs for hit in _hits(run, ids, today)):
        by_number[plain_number(hit.key.id)].append(hit)
    meant, found = [_meant_by(key, by_number[plain_number(key.id)]) for key in asked], Found()
    values = _values_of([hit for each in meant if each.doubtful for hits in each[1:] for hit in hits])
    keys, traced = [each.key for each in meant], set[RecordKey]()
    for run in runs:
        found.in_runs[run.name] |= (rejected := run.keys_rejected(keys))
        quoted = run.ids_quoted(ids)
        traced |= rejected | {key for key in keys if key.id in quoted}
    for each in meant:
        hits = [*each.sure, *(hit for hit in each.doubtful if _is_the_same(hit, each, values))]
        found.spared.extend(
            f"{hit.own} in {hit.run.name}" for hit in each.doubtful if not any(hit is one for one in hits)
        )
        (found.records if hits or each.key in traced else found.unknown).append(each.key)
        found.spelt.update(RecordKey(each.key.source, hit.key.id) for hit in hits)
        for hit in hits:
            found.in_runs[hit.run.name].add(hit.own)
    found.spelt.update(keys)
    return found


class Erased:
    """Tells the erased records in a person's file, which may leave a source out."""

    def __init__(self, keys: Iterable[RecordKey]) -> None:
        self._by_id, self.met = defaultdict(list), set[RecordKey]()
        for key in keys:
            self._by_id[key.id].append(key)

    def __call__(self, key: RecordKey) -> bool:
        found = self._by_id.get(key.id, ())
        self.met.update(
            fitting := [each for each in found if None in (key.source, each.source) or _source(key) == _source(each)]
        )
        return bool(fitting)


def _hits(run: KeptRun, ids: Collection[str], today: Config) -> Iterator[_Hit]:
    """A run with another id column may have today's among its columns. Hashes of rows are nobody else's ids."""
    has_column = today.id != run.config.id and today.id in run.run.state.records.columns.names
    if today.id and has_column:
        yield from (_Hit(run, *keys, False) for keys in run.keys_by_columns(today.source, today.id, ids).items())
    if not (has_column and run.config.id):
        yield from (_Hit(run, key, key, run.config.id not in (None, today.id)) for key in run.keys_named(ids))


def _meant_by(wanted: RecordKey, hits: list[_Hit]) -> _Meant:
    # `1.0` is another spelling of `1`, unless a run has both, or has ids like `1.5`.
    has_both = len({(hit.run.name, hit.key.id) for hit in hits}) > len({hit.run.name for hit in hits})
    hits = [hit for hit in hits if hit.key.id == wanted.id or not (has_both or hit.run.has_ids_with_fractions)]
    sources = {_source(hit.key): hit.key.source for hit in hits if hit.key.source and not hit.has_other_ids}
    if wanted.source is None and len(sources) > 1:
        raise InputError(
            f"The id {wanted.id!r} is in several sources: {', '.join(sorted(map(repr, sources))[:10])}. Pick one with "
            "--source (`source=`), or give each id its `source`. Nothing was erased."
        )
    meant = _Meant(RecordKey(wanted.source or next(iter(sources.values()), None), wanted.id), [], [], [])
    has_rivals = bool(sources.keys() - {_source(meant.key)})
    for hit in hits:
        lacks_source = hit.key.source is None and meant.key.source is not None
        if meant.key.source and hit.key.source and _source(hit.key) != _source(meant.key):
            meant.rivals.append(hit)
        elif hit.has_other_ids or (lacks_source and (has_rivals or hit.run.config.source)):
            meant.doubtful.append(hit)
        else:
            meant.sure.append(hit)
    return meant


def _values_of(hits: Sequence[_Hit]) -> dict[tuple[str, RecordKey], set[str]]:
    runs = {hit.run.name: hit.run for hit in hits}
    found = {name: run.values_of({hit.own.id for hit in hits}) for name, run in runs.items()}
    return {(name, key): values for name in found for key, values in found[name].items()}


def _is_the_same(hit: _Hit, meant: _Meant, values: Mapping[tuple[str, RecordKey], set[str]]) -> bool:
    """It is if most of its values are those of the record that is meant, and no more are a rival's."""
    # A run that has only its id, as in a decision, means the record that another run has under that key.
    held = (values.get((each.run.name, each.own)) for each in (hit, *meant.doubtful) if each.own == hit.own)
    if not (own := next(filter(None, held), None)):
        return not (meant.rivals or hit.has_other_ids)
    shared, with_rivals = (
        max((len(own & values.get((each.run.name, each.own), set())) for each in hits), default=0)
        for hits in (meant.sure, meant.rivals)
    )
    return shared > len(own) / 2 and shared >= with_rivals


def _source(key: RecordKey) -> str | None:
    return key.source and plain_number(key.source)
