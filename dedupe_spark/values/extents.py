"""Bounding boxes in degrees. One that crosses the 180th meridian has its east above 180."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, to_numpy

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_FOUR = r"[,;\s]+".join(rf"(?P<n{at}>{_NUMBER})" for at in range(4))
_BOX = rf"^(?P<form>envelope|)\s*[(\[]?\s*{_FOUR}\s*[)\]]?$"
_ROUNDING = 0.01  # by which a reprojected box may overshoot a pole
_SHORTEST_SIDE = 0.001  # about 100 m, so that points and lines have an area
_FINEST_LEVEL = 8


def normal_extents(values: pa.Array) -> pa.Array:
    """`west south east north`, from that order or from `ENVELOPE(west, east, north, south)`."""
    form, *sides = pc.extract_regex(pc.replace_substring(pc.ascii_lower(values), "−", "-"), _BOX).flatten()
    numbers = np.stack([to_numpy(pc.ascii_ltrim(side, "+").cast(pa.float64()), np.nan) for side in sides])
    west, south, east, north = np.where(to_numpy(pc.equal(form, "envelope"), False), numbers[[0, 3, 1, 2]], numbers)
    is_box = (np.abs(west) <= 360) & (np.abs(east) <= 360) & (south <= north) & numbers.any(axis=0)
    is_box &= (south >= -90 - _ROUNDING) & (north <= 90 + _ROUNDING)
    with np.errstate(invalid="ignore"):
        width = np.where(east < west, (east - west) % 360, np.minimum(east - west, 360))
        width = np.where((west == 180) & (east == -180), 360, width)
        west = np.where(width == 360, -180, (west + 180) % 360 - 180)
    corners = np.round([west, south.clip(-90, 90), west + width, north.clip(-90, 90)], 7) + 0.0
    return pc.binary_join_element_wise(*(pa.array(side, mask=~is_box).cast(pa.string()) for side in corners), " ")


def boxes_of(extents: pa.Array) -> Array:
    """A row of west, south, east and north for each normal form; NaN for null."""
    sides = pc.split_pattern(extents.fill_null("nan nan nan nan"), " ").flatten().cast(pa.float64())
    boxes = to_numpy(sides).reshape(-1, 4)
    padding = np.maximum(_SHORTEST_SIDE - (boxes[:, 2:] - boxes[:, :2]), 0) / 2
    return boxes + np.hstack((-padding, padding))


def intersection_over_union(one: Array, other: Array) -> Array:
    def shared(axis: int, turn: int = 0) -> Array:
        high = np.minimum(one[:, axis + 2], other[:, axis + 2] + turn)
        return np.maximum(high - np.maximum(one[:, axis], other[:, axis] + turn), 0)

    common = (shared(0) + (shared(0, 360) + shared(0, -360))) * shared(1)
    areas = [(boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]) for boxes in (one, other)]
    return (common / (areas[0] + areas[1] - common)).round(6)


def grid_cells(boxes: Array) -> tuple[Array, Array]:
    """Each box's row, once for every cell that it is filed under, and the cell's hash. Unknown boxes share a cell.

    Each level's cells are a quarter as wide as the last's. A box goes to the levels that suit a box of its size,
    give or take a factor of root two, and there to every cell that it touches. So two boxes that cover half of
    their union always share a cell, and a box of any size has at most eight.
    """
    known = ~np.isnan(boxes[:, 0])
    west, south, east, north = np.where(known[:, None], boxes, [0, 0, 1, 1]).T
    fit = np.log2(360 / (1.5 * np.maximum(east - west, north - south))) / 2
    cells = []
    for leeway in (-0.25, 0.25):
        across = 4 ** np.floor(fit + leeway).clip(0, _FINEST_LEVEL).astype(np.int64)
        for longitude in (west, east):
            column = np.floor((longitude + 180) / 360 * across).astype(np.int64) % across
            for latitude in (south, north):
                row = np.floor((latitude.clip(-90, 90) + 90) / 360 * across).astype(np.int64)
                cells.append(combine(across * known, (column << 32 | row) * known))
    ordered = np.sort(np.stack(cells, axis=1), axis=1)
    is_new = np.hstack((np.ones((len(boxes), 1), bool), ordered[:, 1:] != ordered[:, :-1]))
    return np.nonzero(is_new)[0], ordered[is_new]
