"""The inputs of each network: which way each may move the odds, and what it is about, as `explain` words it."""

from collections.abc import Mapping

_RISES, _FALLS = 1, -1
Inputs = Mapping[str, tuple[int, str]]


def _about(meaning: str, *, rising: str = "", falling: str = "") -> dict[str, tuple[int, str]]:
    """A name that ends in `_both` or `_least` stands for its other end too."""
    names = dict.fromkeys(rising.split(), _RISES) | dict.fromkeys(falling.split(), _FALLS)
    return {
        each: (way, meaning)
        for name, way in names.items()
        for each in (name, name.replace("_both", "_either").replace("_least", "_most"))
    }


def directions(inputs: Inputs) -> dict[str, int]:
    return {name: way for name, (way, _) in inputs.items()}


_BY_HABIT = {
    **_about(
        "the words that this table's matches keep", rising="reliable_cover_least", falling="kept_words_missed_both"
    ),
    **_about("words that tell this table's variants apart", falling="variant_words_missed_both"),
}
ALONE: Inputs = {
    **_BY_HABIT,
    **_about("the share of words in common", rising="similarity containment equal_values"),
    **_about("how rare the shared words are", rising="evidence rarest_shared", falling="generic"),
    **_about("words that one record lacks", falling="missed_both rarest_missed_both repeated_missed_both"),
    **_about("the opening words", rising="opening_cover_least"),
    **_about(
        "model codes", rising="shared_code code_in_part", falling="code_missed_both code_conflict suffix_conflict"
    ),
    **_about(
        "numbers and sizes",
        rising="numbers_shared_least",
        falling="numbers_missed_both marks_missed_both size_conflict number_conflict",
    ),
    **_about("listed variants and colours", falling="variant_conflict colour_conflict qualifier"),
    **_about(
        "the titles",
        rising="title_agreement",
        falling="title_gap title_not_contained title_words_missed_both replaced added",
    ),
    **_about("the names", rising="name_agreement", falling="name_gap name_not_contained given_name_gap"),
    **_about("the addresses", rising="address_agreement", falling="address_gap address_not_contained"),
    **_about("prices and amounts", rising="amount_agreement", falling="amount_gap"),
    **_about("the distance", rising="place_agreement", falling="place_gap"),
    **_about("the dates", rising="date_agreement", falling="date_gap"),
    **_about("the long texts", rising="text_agreement text_contained text_evidence", falling="text_gap"),
    **_about("the fields that identify them", rising="identifier_agreement", falling="identifier_gap"),
    **_about("codes and contacts", rising="code_evidence", falling="code_gaps"),
    **_about("the categories", falling="category_gaps"),
}
_LEAD = "their lead over their other candidates"
_SHARED = "the partners that they share"
AMONG_RIVALS: Inputs = {
    **_about("the pair alone", rising="strength"),
    **_about(_LEAD, rising="margin_least stranger_margin_least lift_least firsts", falling="crowd_least"),
    **_about("their lead over rivals from one source", rising="rival_margin_least beats_rivals"),
    **_about(_SHARED, rising="shared_least bridge_least", falling="unshared_least"),
    **_about("how alike this table's matches usually are", rising="unusual_similarity", falling="unusual_missed_both"),
    **_about(
        "the fields that this table's matches agree on",
        rising="fields_for",
        falling="fields_against greatest_surprise total_surprise",
    ),
    **_BY_HABIT,
    **_about("one origin, which seldom lists a thing twice", falling="same_origin"),
}
# In a clean list a pair can lead all its rivals, and still plainly be two things.
_PLAIN_DIFFERENCES = (
    "replaced qualifier opening_cover_least category_gaps code_gaps date_gap identifier_gap given_name_gap "
    "colour_conflict code_missed_either similarity text_agreement "
    "variant_words_missed_both variant_words_missed_either kept_words_missed_either reliable_cover_least "
    "title_words_missed_both title_words_missed_either"
)
# And in a table with few duplicates, these still show one.
_PLAIN_EVIDENCE = "evidence shared_code identifier_agreement"
IN_TABLE: Inputs = {
    **_about("the pair among its rivals", rising="standing"),
    **{
        name: AMONG_RIVALS[name]
        for name in ("strength", "firsts", "bridge_least", "stranger_margin_least", "rival_margin_least")
    },
    **{name: ALONE[name] for name in f"{_PLAIN_DIFFERENCES} {_PLAIN_EVIDENCE}".split()},
    **_about("that the records are people, who have no variants", rising="table_people"),
    **_about("the size and sources of the table", rising="table_unique_sources", falling="table_size"),
    **_about(
        "how common duplicates are in this table",
        rising="table_match_rate table_sure_rate table_mutual_rate table_copies",
    ),
    **_about(
        "how large and loose this table's groups are",
        rising="table_partners table_triangles",
        falling="table_triangle_odds table_similarity",
    ),
    **_about(
        "how this table's doubtful pairs behave",
        rising="table_sureness table_doubtful_triangles table_doubtful_firsts table_doubtful_lift",
        falling="table_doubt table_near_misses",
    ),
}
