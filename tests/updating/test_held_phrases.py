"""Which quoted values some record still holds."""

import pyarrow as pa

from dedupe_spark.features.held_stage import _held_phrases


def test_a_phrase_is_held_by_a_row_with_all_its_words_in_any_case():
    rows = pa.table({"text": ["İZMİR\nKordon", "ΟΔΟΣ Ερμού", "joann@post.example", "C++ (gebraucht)", "rot", "Sofa"]})
    held = ["izmir kordon", "ΕΡΜΟΎ", "c++ (Gebraucht)"]
    found = _held_phrases([*held, "ann@post.example", "Sofa rot"], rows)
    assert found["phrase"].to_pylist() == held
