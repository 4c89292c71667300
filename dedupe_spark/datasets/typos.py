"""Misspell a value as a typist would."""

import random


def with_typo(rng: random.Random, text: str) -> str:
    if len(text) < 3:
        return text
    at = rng.randrange(1, len(text) - 1)
    letter = rng.choice("0123456789" if text[at].isdigit() else "aeiournlst")
    before, after = text[:at], text[at + 1 :]
    return rng.choice(
        (before + after, before + letter + after, before + after[0] + text[at] + after[1:], before + letter + text[at:])
    )
