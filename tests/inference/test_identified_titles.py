"""An identifier settles whether titles that differ in a word are of one thing, where the judge is in doubt."""

import random
from collections import defaultdict

import pandas as pd
import pytest

from dedupe_spark.inference.judge import BIAS, Judge
from dedupe_spark.pipeline.in_memory import load_table

DOUBTFUL = Judge(defaultdict(lambda: {BIAS: 1.6}))  # 0.83, whatever it is asked
GOODS = "Wasserkocher Stehlampe Rucksack Bohrmaschine Regal Spiegel Leiter Pfanne".split()
WORDS = "kabellos faltbar leise robust tragbar gepolstert verstellbar isoliert".split()


def offers(*, one_number, one_hand=False):
    """Two offers under each name, each with a word that the other lacks."""
    rng, rows = random.Random(0), []
    for product in range(120):
        maker, line = ("".join(rng.choices(["ba", "ke", "lo", "mi", "nu", "ra", "so", "ti"], k=4)) for _ in range(2))
        good, words = rng.choice(GOODS), rng.sample(WORDS, 2)
        for shop, word in enumerate(words):
            title = f"{maker} {line} {good} {word}" if one_hand or shop else f"{word} {good} {maker} {line}".upper()
            rows.append((str(len(rows)), title, f"A{product * 7919 + (0 if one_number else shop * 523):08}"))
    return pd.DataFrame(rows, columns=["id", "Bezeichnung", "Artikelnummer"])


@pytest.mark.parametrize(
    ("table", "distinguishes"),
    [({"one_number": True}, False), ({"one_number": False}, True), ({"one_number": True, "one_hand": True}, True)],
    ids=["copies", "siblings", "variants under their parent's number"],
)
def test_a_title_distinguishes_unless_reworded_ones_share_their_identifier(table, distinguishes):
    given = {"fields": {"Artikelnummer": {"type": "code", "role": "identifies"}}}
    config = load_table(offers(**table), given, judge=DOUBTFUL).config
    assert [each.field for each in config.distinguishing] == ["Bezeichnung"] * distinguishes
