"""Keep text from being run as a formula when a spreadsheet opens it."""

import re

# What a spreadsheet would run: it starts like a formula and is not just a signed number. Valid in Java and Python.
FORMULA = r"^(?![-+][0-9.,]++(?:[eE][-+]?[0-9]++)?$)(?:[\t\r]|'*+\s*+[-=+@][\s\S])"


def guarded(text: str) -> str:
    """The text, behind an apostrophe if a spreadsheet would run it."""
    return f"'{text}" if re.match(FORMULA, text) else text
