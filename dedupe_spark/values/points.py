"""The normal form of a point on the earth."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import to_numpy

_SIGNED = r"[-+]?\d+(?:[.,]\d+)?(?:e-?\d+)?"


def normal_points(values: pa.Array) -> pa.Array:
    """`latitude longitude`. Exactly 0, 0 is what a failed geocoder returns."""
    found = pc.extract_regex(pc.ascii_lower(values), rf"^[(\[]?(?P<north>{_SIGNED})[,; ] *(?P<east>{_SIGNED})[)\]]?$")
    north, east = (pc.replace_substring(pc.struct_field(found, side), ",", ".").cast(pa.float64()) for side in (0, 1))
    latitude, longitude = to_numpy(north, np.nan), to_numpy(east, np.nan)
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    joined = pc.binary_join_element_wise(north.cast(pa.string()), east.cast(pa.string()), " ")
    return pc.if_else(pa.array(on_earth), joined, None)
