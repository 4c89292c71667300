"""Decide what a column holds. Its values decide; its name only settles what they leave open."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, matches, to_numpy
from dedupe_spark.config.fields import FieldType
from dedupe_spark.values.amounts import detect_decimal, parse_amounts
from dedupe_spark.values.blanks import is_blank
from dedupe_spark.values.dates import parse_dates
from dedupe_spark.values.lexicon import Lexicon
from dedupe_spark.values.normalise import Spelling, normalise

FEW_ROWS = 50  # below this, how often values repeat says little
_MOST = 0.6
_LONG_TEXT_WORDS = 25
_HINTS = {
    "bookkeeping": r"scrap\w*|crawl\w*|updated?|created?|modified|loaded|ingest\w*|seen|fetch\w*|import\w*|harvest\w*",
    "origin": r"source|src|shop|store|seller|retailer|merchant|feed|file|filename|origin|site$|dataset|provider$",
    "row": r"id$|^row\w*|^index$|^idx$|uuid|guid|^key$|^unnamed|^no$",
    "identifier": r"sku|doi|isbn\d*|ean\d*|gtin\d*|upc|asin|mpn|barcode|ssn|vat|e ?mail|url|link",
    "price": r"price|cost|amount|fee|preis|prix|precio",
    "phone": r"phone|tel|telephone|mobile|fax|cell",
    "date": r"date|dob|birth\w*|born",
    "name": r"(?:first|last|given|family|sur|fore|middle|full) ?name|[fl]name|authors?|artists?",
    "title": r"title|name|product|item",
    "address": r"address\d*|addr\d*|street",
    "category": r"brand|manufacturer|make|category|type|city|town|state|country|gender|sex|colou?r|size|venue",
    "latitude": r"lat|latitude|y",
    "longitude": r"lon|lng|long|longitude|x",
}
_POINT = r"^[(\[]?-?\d{1,2}\.\d{3,}[,; ] *-?\d{1,3}\.\d{3,}[)\]]?$"


@dataclass(frozen=True)
class Guess:
    type: FieldType
    why: str
    is_sure: bool = True
    is_recording_time: bool = False  # an ignored column that can give first_seen and last_seen


class Profile:
    """A sample of one column, as text."""

    def __init__(self, name: str, sample: pa.Array, table_rows: int, lexicon: Lexicon) -> None:
        self.name, self.sample, self.table_rows, self.lexicon = name, sample, table_rows, lexicon
        self.is_whole_table = len(sample) >= table_rows
        self.values = pc.utf8_trim_whitespace(sample.filter(~is_blank(sample, lexicon)))
        self.filled = len(self.values) / max(len(sample), 1)
        self.distinct = len(self.values.unique())
        self.variety = self.distinct / max(len(self.values), 1)

    def hints_at(self, what: str) -> bool:
        words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)).lower().strip()
        return bool(re.search(rf"\b(?:{_HINTS[what]})\b", words))

    def share(self, pattern: str) -> float:
        return float(matches(self.values, pattern).mean()) if len(self.values) else 0.0

    @cached_property
    def amounts(self) -> Array:
        amounts = parse_amounts(self.values, detect_decimal(self.values) or ".")
        return amounts[~np.isnan(amounts)]

    @cached_property
    def words(self) -> pa.Array:
        return normalise(self.values, "address", Spelling(self.lexicon)).drop_null()

    @cached_property
    def mean_words(self) -> float:
        """A script without spaces is taken to have a word in every two characters."""
        if not len(self.words):
            return 0.0
        unspaced = to_numpy(pc.count_substring_regex(self.words, r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"))
        return float(np.maximum(to_numpy(pc.count_substring(self.words, " ")) + 1, unspaced / 2).mean())

    @property
    def could_be_degrees(self) -> bool:
        if len(self.amounts) <= _MOST * len(self.values) or np.mean(np.abs(self.amounts) <= 180) < 0.95:
            return False
        return self.hints_at("latitude") or self.hints_at("longitude") or self.share(r"^-?\d+[.,]\d{4,}$") > _MOST


def guess_type(column: Profile) -> Guess:
    if not len(column.values):
        return Guess("ignore", "empty")
    if (
        column.hints_at("origin")
        and (column.variety < 0.2 or len(column.sample) < 4 * FEW_ROWS)
        and column.mean_words < 6
    ):
        return Guess("ignore", "says where a row came from, not what it is")
    guess = _by_pattern(column) or _as_number(column) or _as_words(column)
    if guess.type != "ignore" and len(column.sample) >= FEW_ROWS:
        if column.distinct == 1 and column.filled > 0.5:
            return Guess("ignore", "has one value throughout")
        if column.filled < 0.1 and guess.type in ("category", "text", "name", "number"):
            return Guess("ignore", "nearly empty")
    if guess.type in ("code", "url") and column.variety == 1 and column.filled == 1:
        return _unless_row_label(column, guess)
    return guess


def _by_pattern(column: Profile) -> Guess | None:
    if column.share(r"^\[(?:-?\d+\.\d+(?:[eE][-+]?\d+)?, ?){15}") > _MOST:
        return Guess("ignore", "lists of numbers; give them the type `vector` if they are embeddings")
    if column.share(r"^[^@\s]+@[^@\s]+\.[^@\s]+$") > _MOST:
        return Guess("email", "e-mail addresses")
    if column.share(r"(?i)^(?:https?://(?:dx\.)?doi\.org/|doi: ?)?10\.\d{4,}/\S+$") > _MOST:
        return Guess("code", "DOIs")
    if column.share(r"(?i)^(?:https?://|www\.)\S+$") > _MOST:
        return Guess("url", "web addresses")
    if column.share(_POINT) > _MOST:
        return Guess("coordinates", "latitude and longitude")
    is_dated = (
        column.share(r"\d{1,4}[-/. ]\d{1,2}[-/. ]\d{2,4}|^(?:1[5-9]|20)\d{6}$|[A-Za-z]{3}.*\d\d|\d[- ][A-Za-z]{3}")
        > _MOST
    )
    if is_dated and np.mean(~np.isnat(parse_dates(column.values.slice(0, 1000)))) > _MOST:
        if column.hints_at("bookkeeping"):
            return Guess("ignore", "the time when a row was recorded", is_recording_time=True)
        if column.share(r"\d:\d\d") - column.share(r"[T ]00:00(?::00)?") > 0.3 and not column.hints_at("date"):
            return Guess("ignore", "the time when a row was recorded", is_sure=False, is_recording_time=True)
        return Guess("date", "dates")
    if column.share(r"^\+?[(\d][\d ()./-]{5,20}\d(?: ?(?:x|ext\.?) ?\d+)?$") > _MOST:
        is_punctuated = column.share(r"^\+|^\(|^\d{2,5}[ ./-]+\d{3,4}[ .-]\d{3,4}$|^\d{3}-\d{4}$") > 0.3
        if is_punctuated or column.hints_at("phone"):
            return Guess("phone", "phone numbers")
    return None


def _as_number(column: Profile) -> Guess | None:
    amounts = column.amounts
    if len(amounts) <= 0.8 * len(column.values):
        return None
    if column.share(r"[$€£¥₹]") > 0.3 or column.hints_at("price"):
        return Guess("price", "prices")
    if column.share(r"[A-Za-z]") > 0.3:
        return None
    if np.mean(amounts != np.round(amounts)) > 0.2:
        has_cents = column.share(r"[.,]\d{3,}$") < 0.2 and amounts.min() >= 0
        return Guess("price", "amounts with two decimals") if has_cents else Guess("number", "measurements")
    is_run = column.variety == 1 and column.filled == 1 and len(amounts) > 2
    span = np.ptp(amounts) + 1
    has_no_gaps = span == len(amounts) if column.is_whole_table else span <= 1.05 * column.table_rows
    if is_run and has_no_gaps and (amounts.min() <= 1 or len(amounts) >= FEW_ROWS):
        return Guess("ignore", "a row number")
    return Guess("code", "whole numbers, such as years or postcodes, that are equal or not")


def _as_words(column: Profile) -> Guess:
    if not len(column.words):
        return Guess("ignore", "holds no words")
    words = column.mean_words
    if words > _LONG_TEXT_WORDS:
        return Guess("text", "long text")
    numbered = float(matches(column.words, r"\d").mean())
    is_street = matches(column.words, column.lexicon.street_word).mean() > 0.4 and (numbered > 0.4 or words < 4)
    if is_street or (column.hints_at("address") and numbered > 0.4):
        return Guess("address", "street addresses")
    has_long_word = matches(column.words, r"(?:^| )\pL{4,}(?: |$)|[^\x00-\x7f]").mean() > 0.3
    if numbered > _MOST and words <= 3.5 and not has_long_word and not column.hints_at("title"):
        return Guess("code", "codes")
    is_named = matches(column.words, column.lexicon.given_name).mean() > 0.25
    has_initials = column.share(r"(?:^|[ ,])\pL\.") > 0.5
    if (numbered < 0.15 and (is_named or has_initials)) or column.hints_at("name"):
        return Guess("name", "people's names")
    return Guess("category", "labels")


def _unless_row_label(column: Profile, guess: Guess) -> Guess:
    """A value that never repeats cannot join records, and would count against every true pair."""
    is_hash = column.share(r"^(?:[0-9a-fA-F]{16,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$") > 0.9
    if column.hints_at("identifier") and guess.type == "code":
        return guess
    if is_hash or column.hints_at("row"):
        return Guess("ignore", "a label for the row")
    if column.is_whole_table and len(column.sample) >= FEW_ROWS:
        return Guess("ignore", "a label for the row, as it never repeats", is_sure=False)
    return guess
