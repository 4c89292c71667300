from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import Stemmer

from dedupe_spark.config.loader import load_config
from dedupe_spark.values.word_sets import cosine, gram_matrix, stems_of_prose
from tests.pipeline.tables import ROOT, case, changed, groups, table_of

POSTINGS = load_config(ROOT / "conf/postings.yaml")


def adverts(*rows):
    return table_of(rows, ["url", "title", "lat", "lng", "description"])


def cosine_of(one, other, language):
    return cosine(gram_matrix(stems_of_prose(pa.array([one, other]), language)), np.array([0]), np.array([1]))[0]


def test_the_case():
    assert case("postings").measure(POSTINGS)["f1"] == 1


def test_the_cosine_is_that_of_stemmed_ngrams():
    texts = "we are hiring drivers and we are hiring packers", "we hire drivers and we are hiring a packer"
    stems = [Stemmer.Stemmer("english").stemWords(text.split()) for text in texts]
    one, other = (
        Counter(tuple(words[at : at + size]) for size in (1, 2, 3) for at in range(len(words) - size + 1))
        for words in stems
    )
    lengths = np.linalg.norm(list(one.values())) * np.linalg.norm(list(other.values()))
    assert cosine_of(*texts, "english") == pytest.approx(sum(one[gram] * other[gram] for gram in one) / lengths)


def test_the_language_chooses_the_stemmer():
    texts = "Employées aux journaux nationaux", "<b>employ&eacute;</b> aux journal national"
    assert cosine_of(*texts, "french") == 1
    assert cosine_of(*texts, "english") < 0.8


def test_a_key_with_an_empty_part_or_no_text_confirms_nothing():
    text = "Pack orders in our warehouse."
    table = adverts(*[(None, "Packer", "1.5", None, text)] * 2, *[("see website", "Cook", "1.5", "2.5", None)] * 2)
    assert groups(table, POSTINGS) == []


def test_a_composite_key_needs_no_text():
    table = adverts(*((None, "Packer", *place, None) for place in (("1.5", "12.5"), ("1.51", "2.5"), ("1.50", "12.5"))))
    assert groups(table, changed(POSTINGS, keys=[{"normalised": ["title", "place"]}])) == [[0, 2]]


def test_copies_are_found_among_hundreds_with_one_title_and_place():
    words = np.random.default_rng(0).choice(
        [a + b + c for a in "bdgkmprt" for b in "aiou" for c in "bdgkmprt"], (300, 40)
    )
    table = adverts(
        *((None, "Driver", "51.5", "-0.1", " ".join(text) + end) for text in words for end in ("", " Apply now"))
    )
    assert groups(table, POSTINGS) == [[row, row + 1] for row in range(0, 600, 2)]
