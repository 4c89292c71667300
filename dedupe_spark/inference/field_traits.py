"""What the judge knows of each way in which a field may distinguish: its header, its values and its near pairs."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, hash_strings, matches, to_numpy
from dedupe_spark.config.models import Distinction
from dedupe_spark.field_types.base import Trait
from dedupe_spark.inference.likely_copies import LikelyCopies, Sighting
from dedupe_spark.inference.near_pairs import ALIKE, NearPairs
from dedupe_spark.inference.rules import TITLE_VETOES
from dedupe_spark.scoring.signals.declared import Signal, field_signal
from dedupe_spark.scoring.signals.differences import Difference
from dedupe_spark.values.amounts import parse_amounts
from dedupe_spark.values.headers import Hint

Traits = dict[str, float]  # each from 0 to 1; `judge.py` lists them

SIGNS_OF_VARYING = ("copies_often_vary", "most_are_reworded", "origins_vary", "headed_changing", "headed_price")

_RELATED = 0.4  # the likeness of two titles that may be of one family
_CLOSE_AMOUNT, _VERY_CLOSE_AMOUNT = 0.8, 0.96
_SHAPED_VALUES, _ENOUGH_PAIRS = 500, 8
_COPIES_TO_A_WRONG_MERGE = 20


def kinds_of_difference(near: NearPairs, field: str) -> Iterator[Distinction]:
    # Copies of an address add a town or a landmark, and the rules see to a unit.
    may_add = field in near.config.of_type(Trait.LABEL, Trait.TITLE, but="address")
    for same_origin in (False, True)[: 1 + bool(near.config.origin and near.config.one_per_source is not True)]:
        for added in (False, True)[: 1 + may_add]:
            yield Distinction(field=field, added=added, same_origin=same_origin)


class FieldTraits:
    """Measures the fields of one sample."""

    def __init__(self, near: NearPairs) -> None:
        self._near, self._copies = near, LikelyCopies(near)

    def of(self, kind: Distinction) -> Traits:
        agree, differ = self._agree_and_differ(kind)
        traits = self._of_table | self.of_values(kind.field)
        traits |= {"listed_once": kind.same_origin * self._lists_once}
        traits |= self._of_pairs(kind.field, agree, differ, traits) | self._of_copies(kind.field, agree, differ)
        # In a tidy table the burden of proof is on whoever says that copies vary.
        is_tidy = (1 - _ramp(traits["noisy_table"], 0.1, 0.35)) * (1 - self._of_table["people"])
        is_refuted = _ramp(max(traits[name] for name in SIGNS_OF_VARYING), 0.05, 0.5)
        traits["unrefuted"] = is_tidy * (1 - is_refuted) * (traits["never_alone"] if kind.added else 1)
        traits["borne_out"] = is_tidy * max(traits[name] for name in ("copies_agree", "reworded_agree"))
        return traits | self._of_title(kind.field, differ)

    def pairs_showing(self, kind: Distinction) -> int:
        return int(self._agree_and_differ(kind)[1].sum())

    def parts_only_copies(self, kind: Distinction) -> bool:
        """Whether an identifier shows that titles which differ so, and in no size or code, are one thing.

        Variants may share their parent's identifier. But one hand writes those, so they are no witnesses.
        """
        near = self._near
        if kind.field != near.config.main_title:
            return False
        differ = self._agree_and_differ(kind)[1] & (near.name_likeness >= ALIKE)
        differ &= ~np.any([near.signals[each] >= 1 for each in TITLE_VETOES], axis=0)
        likeness = [near.signals[field_signal(name)] for name in near.config.with_role("identifies")]
        copies = sum(int((differ & ~near.are_by_one_hand & (each == 1)).sum()) for each in likeness)
        others = sum(int((differ & (each < 1)).sum()) for each in likeness)
        return copies >= _ENOUGH_PAIRS + _COPIES_TO_A_WRONG_MERGE * others

    def is_unrelated(self, field: str) -> bool:
        """Whether likely copies agree on the field little more often than strangers do."""
        surest = self._copies.sightings(field, *self._agree_and_differ(Distinction(field=field))).surest
        (agreed, known), chance = self._agreement_of_namesakes(field), self.chance_of_agreeing(field)
        is_by_chance = known >= _ENOUGH_PAIRS and agreed <= (chance + 0.05) * known + 2 * np.sqrt(chance * known)
        return surest.rate > (0.3 if is_by_chance else 0.75) * (1 - chance)

    def is_shunned(self, field: str) -> bool:
        """Whether namesakes agree on it even less often than strangers do, as on the shop that lists them."""
        agreed, known = self._agreement_of_namesakes(field)
        return agreed < self.chance_of_agreeing(field) * known / 2

    def chance_of_agreeing(self, field: str) -> float:
        counts = to_numpy(pc.value_counts(self._near.sample.values(field).drop_null()).field("counts")).astype(float)
        return (counts * (counts - 1)).sum() / max(counts.sum() * (counts.sum() - 1), 1)

    def _agree_and_differ(self, kind: Distinction) -> tuple[Array, Array]:
        near, differences = self._near, self._near.differences(kind.field)
        is_near = near.name_likeness >= _RELATED if kind.field in near.naming else near.are_namesakes
        is_near = is_near & (near.are_of_one_origin | (not kind.same_origin))
        agree = differences < (Difference.ADDED if kind.added else Difference.REWORDED).value
        return is_near & agree, is_near & (differences == (Difference.ADDED if kind.added else Difference.OTHER).value)

    @cached_property
    def _of_table(self) -> Traits:
        near, copies = self._near, self._copies
        is_near, is_retold = near.are_namesakes, copies.are_retyped | copies.are_reworded
        namesakes = near.share_of_records(is_near) + 0.02
        retold, reworded = (
            near.share_of_records(is_near & each) / namesakes for each in (is_retold, copies.are_reworded)
        )
        seen = (copies.sightings(name, *self._agree_and_differ(Distinction(field=name))) for name in copies.steady)
        noises = [max(each.surest, each.reworded, key=lambda sighting: sighting.total).rate for each in seen]
        is_mate = is_near & is_retold & (near.name_likeness > 0.8)
        mates = np.bincount(np.append(near.left[is_mate], near.right[is_mate]), minlength=len(near.is_searched))
        return {
            "no_copies": 1 - _ramp(retold, 0, 0.15),
            # Siblings that were typed by several hands look noisy too, but no two of them agree in all else.
            "has_copies": _ramp(
                near.share_of_records(is_near & is_retold & copies.agree_in_all) / namesakes, 0.05, 0.2
            ),
            "noisy_table": _ramp(float(np.median(noises or [0])), 0, 0.4) * _ramp(retold, 0, 0.3),
            "large_groups": _ramp(_mean(mates >= 4, near.records_in(is_near)), 0.05, 0.4),
            "reworded_table": _ramp(reworded, 0, 0.6),
            "slips_in_table": _ramp(_mean(copies.slips, is_near), 0, 0.1),
            "people": float(bool(near.config.of_type(Trait.PERSONAL))),
            "one_per_source": float(near.config.one_per_source is True),
        }

    @cached_property
    def _occasion(self) -> str | None:
        """The field that dates each record, in a table of payments or events, which recur."""
        near, columns = self._near, list(map(self._near.profile, self._near.fields))
        has_debits = any(each.share(r"^-\d[\d.,' ]*[.,]\d\d$") > 0.3 for each in columns)
        if not (has_debits or any(each.hints_at(Hint.PAYMENT, Hint.VENUE) for each in columns)):
            return None
        dates = [*sorted(near.config.of_type("date")), *sorted(near.config.of_type("time"))]
        return min(dates, key=lambda name: not near.profile(name).hints_at(Hint.DATE, Hint.EVENT), default=None)

    @cached_property
    def _lists_once(self) -> float:
        """How much less often equal names share an origin than names that are only related."""
        near = self._near
        is_alike = near.are_namesakes & (near.name_likeness > 0.9)
        alike, related = (
            (near.are_of_one_origin[each].sum() + 2) / (each.sum() + 4)
            for each in (is_alike, (near.name_likeness >= _RELATED) & ~is_alike)
        )
        return 1 - _ramp(alike / related, 0.4, 1)

    def of_values(self, field: str) -> Traits:
        column, settings = self._near.profile(field), self._near.config.fields[field]
        share = partial(column.share, first=_SHAPED_VALUES)
        years, varied = share(r"^(?:1[5-9]|20)\d\d(?:\.0)?$"), _ramp(column.variety, 0, 0.3)
        is_payment, is_place = column.hints_at(Hint.PAYMENT), column.hints_at(Hint.TOWN, Hint.POSTCODE, Hint.LOCATION)
        traits = {
            "usual_axis": (column.hints_at(Hint.VARIANT, Hint.BIRTH) and not is_place) or field == self._occasion,
            "headed_occasion": column.hints_at(Hint.EVENT, Hint.VENUE, Hint.DAY, Hint.CLOCK) and not is_place,
            "headed_place": is_place and not self._of_table["people"],
            "headed_payment": is_payment,
            "headed_identifier": column.hints_at(Hint.IDENTIFIER, Hint.REGISTRATION),
            "headed_price": column.hints_at(Hint.PRICE) and not is_payment,
            "headed_changing": column.hints_at(Hint.CHANGING, Hint.LISTED, Hint.BOOKKEEPING, Hint.ORIGIN),
            "headed_grouping": column.hints_at(Hint.GROUPING),
            "years": years,
            "quantities": share(r"^\d[\d.,]* ?\pL{1,4}\.?$"),
            "debits": share(r"^-"),
            "addresses": settings.type == "address",
            "days": settings.is_of(Trait.MOMENT),
            "few_values": 1 - varied,
            "prices": share(r"[.,]\d\d$") * varied,
            "counts": share(r"^\d{1,5}(?:\.0)?$") * (1 - years) * varied,
            "instants": share(r":\d\d:(?:0[1-9]|[1-5]\d)"),
            "json": column.is_json,
            "long_text": settings.type == "text",
        }
        return {name: float(value) for name, value in traits.items()}

    def _of_pairs(self, field: str, agree: Array, differ: Array, known: Traits) -> Traits:
        near, others, closeness = self._near, self._copies.others_differ(field), self._closeness(field)
        rest = [(np.nansum(others[each]) + 0.5) / ((others[each] >= 0).sum() + 2) for each in (agree, differ)]
        same_names = [(near.are_written_alike[each].sum() + 1) / (each.sum() + 2) for each in (agree, differ)]
        partners = np.bincount(np.append(near.left[differ], near.right[differ]), minlength=len(near.is_searched))
        has_others, has_amounts = differ & (others >= 0), differ & ~np.isnan(closeness)
        never_alone = 1 - _ramp(((others[has_others] == 0).sum() + 0.5) / (has_others.sum() + 1), 0.05, 0.25)
        is_slip, exposed = near.differences(field) == Difference.SLIP.value, near.share_of_records(differ)
        likely = near.share_of_records(near.are_namesakes & self._copies.are_retyped & ~(others > 0.3))
        return {
            "exposed": exposed,
            "no_copies": known["no_copies"] * _ramp(exposed, 0, 0.1),
            "no_likely_copies": 1 - _ramp((likely + 1e-3) / (exposed + 1e-3), 0, 0.08),
            "people": known["people"] * (1 - known["years"]),
            "one_hand": _ramp(_mean(near.are_by_one_hand, differ, 0.75), 0.4, 0.95),
            "records_by_one_hand": _ramp(
                _mean(near.records_in(differ & near.are_by_one_hand), near.records_in(differ), 0.5), 0.5, 1
            ),
            "same_names": _ramp(same_names[1] - same_names[0], 0, 0.6),
            "with_other_fields": _ramp(rest[1] - rest[0], 0, 0.4),
            "never_alone": never_alone
            * _ramp(rest[1] - rest[0], 0.05, 0.25)
            * (1 - _ramp(known["noisy_table"], 0.4, 1)),
            "many_siblings": _ramp(_mean(partners, near.records_in(differ)), 1.3, 3),
            "as_by_chance": self._as_by_chance(field) * _ramp(differ.sum() / ((agree | differ).sum() + 1), 0, 0.5),
            "slips": _ramp((agree & is_slip).sum() / ((agree | differ).sum() + 5), 0, 0.1),
            "close_amounts": _mean(closeness >= _CLOSE_AMOUNT, has_amounts) * (1 - known["years"]),
            "very_close_amounts": _mean(closeness >= _VERY_CLOSE_AMOUNT, has_amounts) * (1 - known["years"]),
        }

    def _of_copies(self, field: str, agree: Array, differ: Array) -> Traits:
        """A few copies that differ say little, beside thousands of records that differ with no sign of being one."""
        near, seen = self._near, self._copies.sightings(field, agree, differ)
        lone = (near.records_in(differ) & ~near.records_in(agree)).sum()

        def share(each: Sighting) -> float:
            return min(each.differing / (lone + 3), 1)

        def varying(each: Sighting, enough: float) -> float:
            return max(each.lean, 0) * _ramp(share(each), 0, enough) * _ramp(each.rate, 0, 0.15)

        return {
            "copies_agree": max(-seen.surest.lean, 0) * (field not in near.naming),
            "identified_agree": max(-seen.identified.lean, 0),
            "reworded_agree": max(-seen.reworded.lean, 0),
            "origins_agree": max(-seen.across_origins.lean, 0),
            "copies_vary": varying(seen.surest, 0.15),
            "copies_often_vary": seen.surest.rate * _ramp(share(seen.surest), 0, 0.1),
            "most_are_copies": _ramp(share(seen.surest), 0.1, 0.5) * (1 + seen.surest.lean) / 2,
            "identified_vary": varying(seen.identified, 0.15),
            "reworded_vary": varying(seen.reworded, 0.35),
            "most_are_reworded": share(seen.reworded),
            "origins_vary": varying(seen.across_origins, 0.7),
            "origins_often_vary": seen.across_origins.rate,
        }

    def _of_title(self, field: str, differ: Array) -> Traits:
        near = self._near
        if field != near.config.main_title:
            return dict.fromkeys(("brackets", "swapped_words"), 0.0)
        is_bracketed = matches(near.profile(field).sample, r"[(\[（【]|: ")
        return {
            "brackets": _mean(is_bracketed[near.left] != is_bracketed[near.right], differ),
            "swapped_words": _ramp(_mean(near.signals[Signal.VARIANT_WORDS_MISSED_BOTH], differ), 0, 0.5),
        }

    def _agreement_of_namesakes(self, field: str) -> tuple[int, int]:
        values = hash_strings(self._near.sample.values(field))
        one, other = (values[rows] for rows in self._near.random_namesakes)
        return int(((one == other) & (one != 0)).sum()), int(((one != 0) & (other != 0)).sum())

    def _as_by_chance(self, field: str) -> float:
        """Whether namesakes agree just as often as strangers, as they do on a value drawn for each row."""
        (agreed, known), chance = self._agreement_of_namesakes(field), self.chance_of_agreeing(field)
        deviations = abs(agreed - chance * known) / np.sqrt(known * chance * (1 - chance) + 1)
        return (1 - _ramp(deviations, 1, 3)) * (field not in self._near.naming)

    def _closeness(self, field: str) -> Array:
        """Of two amounts, counts or lengths, the smaller as a share of the larger."""
        near, settings = self._near, self._near.config.fields[field]
        if settings.type != "code":
            return near.signals[field_signal(field)] if settings.is_of(Trait.AMOUNT) else np.full(len(near), np.nan)
        amounts = parse_amounts(near.sample.values(field))
        one, other = amounts[near.left], amounts[near.right]
        return np.minimum(one, other) / np.maximum(np.maximum(one, other), 1e-9)


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


def _mean(values: Array, among: Array, otherwise: float = 0) -> float:
    return float(values[among].mean()) if among.any() else otherwise
