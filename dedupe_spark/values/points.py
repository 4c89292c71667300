"""Points on the earth: their normal form, and their squares in a grid."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, mix, to_numpy

KM_A_DEGREE = 111.2
_SIGNED = r"[-+]?\d+(?:[.,]\d+)?(?:e-?\d+)?"


def normal_points(values: pa.Array) -> pa.Array:
    """`latitude longitude`. Exactly 0, 0 is what a failed geocoder returns."""
    values = pc.replace_substring_regex(pc.ascii_lower(values), r"^point ?\((\S+) (\S+)\)$", r"\2 \1")  # WKT
    found = pc.extract_regex(values, rf"^[(\[]?(?P<north>{_SIGNED})[,; ] *(?P<east>{_SIGNED})[)\]]?$")
    north, east = (pc.replace_substring(pc.struct_field(found, side), ",", ".").cast(pa.float64()) for side in (0, 1))
    latitude, longitude = to_numpy(north, np.nan), to_numpy(east, np.nan)
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    joined = pc.binary_join_element_wise(north.cast(pa.string()), east.cast(pa.string()), " ")
    return pc.if_else(pa.array(on_earth), joined, None)


def degrees_of(points: pa.Array) -> Array:
    """The latitudes and longitudes of normal forms, as two rows. Null gives 0, 0."""
    return to_numpy(pc.split_pattern(points.fill_null("0 0"), " ").flatten().cast(pa.float64())).reshape(-1, 2).T


def grid_cells(points: pa.Array, side_km: float) -> Array:
    """A hash of each point's square in a grid; 0 for null."""
    north, east = degrees_of(points)
    rows = np.floor(north * KM_A_DEGREE / side_km)
    columns = np.floor(east * KM_A_DEGREE * np.cos(np.radians(rows * side_km / KM_A_DEGREE)).round(6) / side_km)
    return (combine(mix(rows.astype(np.int64)), columns.astype(np.int64)) | np.uint64(1)) * to_numpy(points.is_valid())
