"""Plan how hard MinHash looks for candidates, from the config and the size of the table."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from dedupe_spark.arrays import Array
from dedupe_spark.candidates import minhash, traits
from dedupe_spark.config.models import Bound, Config
from dedupe_spark.values.tokens import Tokens

CONFIRMING_ORDERS = 8
SMALL_TABLE = 100_000
FEWEST_HASHES = 32
_VETOES = {traits.sole_sizes: ("size_conflict",), traits.sole_codes: ("code_conflict", "number_conflict")}


@dataclass(frozen=True)
class Search:
    bands: int
    rows: int
    window: int
    keep: int
    share_of_best: float
    least_agreement: int
    coefficients: Array
    traits: tuple[Callable[[Tokens, int], Array], ...]  # of the title; records that differ in one are not paired


def plan_search(config: Config, records: int) -> Search:
    """Settle the search's numbers. A small table can afford to look far down each record's list of partners."""
    wanted, is_small = config.candidates, records <= SMALL_TABLE
    bands, rows = (128, 2) if is_small else (20, 2)
    if wanted.jaccard:
        bands, rows = minhash.bands_for(wanted.jaccard, bands * rows)
    bands, rows = wanted.bands or bands, wanted.rows or rows
    hashes = max(-(-bands * rows // 8) * 8, FEWEST_HASHES)
    share_of_best = (0.3 if is_small else 0.5) if wanted.share_of_best is None else wanted.share_of_best
    window, keep = wanted.window or (4 if is_small else 2), wanted.keep or (10 if is_small else 5)
    # Chance agreements grow with the number of records, and so must the floor under them.
    least_agreement = 0 if share_of_best == 0 else round(hashes * (0.02 if is_small else 0.25))
    # A large table's short lists would fill up with a product's other sizes and models, which a veto then refuses.
    vetoes = [rule.distinct for rule in takewhile(lambda rule: rule.distinct, config.rules or ())]
    vetoed = (
        trait for trait, signals in _VETOES.items() if all({name: Bound(at_least=1)} in vetoes for name in signals)
    )
    heeded = tuple(vetoed) if not is_small and config.main_title in (wanted.similar or ()) else ()
    return Search(bands, rows, window, keep, share_of_best, least_agreement, minhash.permutations(hashes), heeded)
