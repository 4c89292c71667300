"""Units of measure, and one spelling for each quantity: `1.5 m` and `150cm` are both `1500mm`."""

import math
import re
from decimal import Decimal
from typing import NamedTuple


class BaseUnit(NamedTuple):
    dimension: str
    size: float  # in the dimension's metric base unit


# Imperial amounts keep their own base, because shops round when they convert.
BASE_UNITS = {
    "mm": BaseUnit("length", 1),
    "in": BaseUnit("length", 25.4),
    "ml": BaseUnit("volume", 1),
    "floz": BaseUnit("volume", 29.57),
    "g": BaseUnit("mass", 1),
    "oz": BaseUnit("mass", 28.35),
    **{unit: BaseUnit(unit, 1) for unit in ("w", "v", "hz", "gb", "mah", "wh", "mp", "rpm", "pc", "%")},
}

_SPELLINGS = {
    "mm": {
        "1": "mm millimeter millimeters millimetre millimetres 毫米 мм",
        "10": "cm centimeter centimeters centimetre centimetres 厘米 см",
        "1000": "m meter meters metre metres 米 м",
        "1000000": "km",
    },
    "in": {"1": "in inch inches zoll", "12": "ft foot feet"},
    "ml": {
        "1": "ml milliliter milliliters millilitre millilitres 毫升 мл",
        "10": "cl",
        "100": "dl",
        "1000": "l lt ltr ltrs liter liters litre litres litro litros 升 л",
    },
    "floz": {"1": "floz", "32": "qt quart quarts", "128": "gal gallon gallons"},
    "g": {
        "0.000001": "mcg μg",
        "0.001": "mg",
        "1": "g gr gram grams gramm gramme grammes 克 г",
        "1000": "kg kgs kilo kilos kilogram kilograms 千克 公斤 кг",
    },
    "oz": {"1": "oz ounce ounces", "16": "lb lbs"},
    "w": {"1": "w watt watts 瓦 вт", "1000": "kw"},
    "v": {"1": "v volt volts"},
    "hz": {"1": "hz", "1000": "khz", "1000000": "mhz", "1000000000": "ghz"},
    "gb": {"0.001": "mb", "1": "gb gigabyte gigabytes", "1000": "tb terabyte terabytes"},
    "mah": {"1": "mah", "1000": "ah"},
    "wh": {"1": "wh", "1000": "kwh"},
    "mp": {"1": "mp megapixel megapixels"},
    "rpm": {"1": "rpm"},
    "pc": {"1": "pc pcs piece pieces pk pack packs ct count stk"},
    "%": {"1": "% percent"},
}
UNITS = {
    spelling: (base, Decimal(factor))
    for base, multiples in _SPELLINGS.items()
    for factor, spellings in multiples.items()
    for spelling in spellings.split()
}
CONVERSION_TOLERANCE = 0.03
NUMBER = r"-?[0-9]{1,9}(?:\.[0-9]{1,9})?"
_QUANTITY = re.compile(rf"({NUMBER})(\D*)")


def is_quantity(token: str) -> bool:
    return bool((found := _QUANTITY.fullmatch(token)) and found[2] in BASE_UNITS)


def are_one_quantity(one: str, other: str) -> bool:
    """Whether two canonical quantities are one amount: converted and rounded, or once without its unit."""
    if not ((mine := _QUANTITY.fullmatch(one)) and (theirs := _QUANTITY.fullmatch(other))):
        return False
    if not (mine[2] and theirs[2]):
        return mine[1] == theirs[1] and (mine[2] or theirs[2]) in BASE_UNITS
    units = BASE_UNITS.get(mine[2]), BASE_UNITS.get(theirs[2])
    if not (units[0] and units[1]) or units[0] == units[1] or units[0].dimension != units[1].dimension:
        return False
    return math.isclose(float(mine[1]) * units[0].size, float(theirs[1]) * units[1].size, rel_tol=CONVERSION_TOLERANCE)


def canonical_quantity(token: str) -> str:
    """A quantity in its base unit, a decimal without trailing zeros, and anything else as it is."""
    if not (found := _QUANTITY.fullmatch(token)):
        return token
    number, unit = found.groups()
    if unit in UNITS:
        base, factor = UNITS[unit]
        return f"{(Decimal(number) * factor).normalize():f}{base}"
    return f"{Decimal(number).normalize():f}" if "." in number and not unit else token
