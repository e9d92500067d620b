"""The parcels of one scene of a batch, from a file that may cover a whole country."""

from dataclasses import replace
from functools import partial

import numpy as np

from landclass._util.notes import Remark
from landclass.config.schema import ParcelsConfig
from landclass.errors import concerning, plural
from landclass.geometry.placement import Placement
from landclass.objects.parcels import Parcels, read_parcels
from landclass.truth.reading import source_name, tidy_shapes
from landclass.truth.recent import read_once, source_key
from landclass.truth.shape_index import ShapeIndex
from landclass.truth.shapes import to_pixels


def parcels_for(config: ParcelsConfig, placement: Placement, field: str | None) -> Parcels:
    """Do as `read_parcels`, but read the file once, and only count its many distant parcels."""
    options = config.layer, config.encoding, config.crs, config.where, config.declared, field
    key = "parcels", source_key(config.path), options
    whole, shapes, index = read_once(key, partial(_read, config, placement, field))
    rows, notes = index.worth_listing(placement, whole.crs), whole.notes
    if distant := len(shapes) - len(rows):
        counted = plural(distant, "parcel")
        notes += (Remark(f"objects.gpkg has no rows for {counted} far from this scene."),)
    with concerning(source_name(config.path)):
        placed = to_pixels(shapes[rows], whole.crs, placement)
    return replace(whole, frame=whole.frame.take(rows), placed=placed, notes=notes)


def _read(
    config: ParcelsConfig, placement: Placement, field: str | None
) -> tuple[Parcels, np.ndarray, ShapeIndex]:
    whole = read_parcels(config, placement, field, may_miss=True)
    shapes = tidy_shapes(whole.frame)
    return replace(whole, placed=shapes[:0]), shapes, ShapeIndex(shapes)
