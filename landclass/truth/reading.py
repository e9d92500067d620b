"""Reading labelled polygons and points from any vector file or GeoDataFrame."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass.errors import InputError, choices, concerning, listing, plural, redact
from landclass.grid import parse_crs
from landclass.legend import Label, as_label, label_key
from landclass.scenes.dependencies import raster_files
from landclass.truth.companions import is_vector_vrt, vector_files
from landclass.truth.formats import is_raster, read_frame

_POINTS = [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT]
_POLYGONS = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


@dataclass(frozen=True)
class Truth:
    """Valid, labelled shapes. `table` has the file's other columns, indexed by feature id."""

    name: str
    shapes: np.ndarray
    labels: list[Label]
    table: Any
    crs: CRS | Literal["pixel"] | None
    field: str
    notes: tuple[str, ...] = ()

    @property
    def is_point(self) -> np.ndarray:
        return np.isin(shapely.get_type_id(self.shapes), _POINTS)

    def only(self, keep: np.ndarray, *notes: str) -> "Truth":
        labels = [label for label, kept in zip(self.labels, keep) if kept]
        return replace(
            self,
            shapes=self.shapes[keep],
            labels=labels,
            table=self.table[keep],
            notes=self.notes + notes,
        )

    def without(self, ignore: Sequence[Label]) -> "Truth":
        keys = {label_key(as_label(label)) for label in ignore}
        keep = np.array([label_key(label) not in keys for label in self.labels], bool)
        if keep.all():
            return self
        dropped = sorted({str(label) for label, kept in zip(self.labels, keep) if not kept})
        note = (
            f"{os.path.basename(self.name)}: "
            f"ignored {plural(int((~keep).sum()), 'feature')} of {listing(dropped)}."
        )
        return self.only(keep, note)


def read_truth(
    source: Any, field: str | None, layer: str | None = None, crs: str | None = None
) -> Truth:
    name = source_name(source)
    with concerning(name):
        frame = read_frame(source, layer)
        columns = [column for column in frame.columns if column != frame.geometry.name]
        if is_raster(source):
            field = field if field in columns else columns[-1]

        field = find_column(str(field), columns)
        labels = _labels(frame[field], field)
        shapes = tidy_shapes(frame)
        truth = Truth(
            name,
            shapes,
            labels,
            frame.drop(columns=frame.geometry.name),
            frame_crs(frame, crs),
            field,
        )
        unlabelled = np.array([label == "" for label in labels], bool)
        for bad, lack in (
            (unlabelled, f"no '{field}'"),
            (shapely.is_empty(shapes) & ~unlabelled, "no geometry"),
        ):
            if bad.any():
                note = (
                    f"left out {plural(int(bad.sum()), 'feature')} with {lack} (id "
                    f"{listing(frame.index[bad], 8)})."
                )
                truth = replace(truth, notes=(*truth.notes, f"{os.path.basename(name)}: {note}"))
        truth = truth.only(~unlabelled & ~shapely.is_empty(shapes))
        if not truth.labels:
            raise InputError(
                f"no feature has both a geometry and a value in '{field}'. Label some."
            )
        return truth


def source_name(source: Any) -> str:
    return (
        redact(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the GeoDataFrame"
    )


def source_files(source: Any) -> tuple[str, ...]:
    """List every file that is read for a vector file or a label raster."""
    if not isinstance(source, str | os.PathLike):
        return (source_name(source),)
    path = os.fspath(source)
    if is_raster(path) and not is_vector_vrt(path):
        return tuple(raster_files(path))
    return tuple(vector_files(path))


def frame_crs(frame: Any, override: str | None) -> CRS | Literal["pixel"] | None:
    if override is not None:
        return "pixel" if str(override).lower() == "pixel" else parse_crs(override)
    # GeoPackage's way of saying that there is none
    if frame.crs is None or frame.crs.name.lower().startswith("undefined"):
        return None
    return CRS.from_wkt(frame.crs.to_wkt())


def find_column(wanted: str, columns: Sequence[Any]) -> Any:
    matches = [c for c in columns if c == wanted] or [
        c for c in columns if label_key(c) == label_key(wanted)
    ]
    if len(matches) != 1:
        raise InputError(f"has no field '{wanted}'. {choices(wanted, columns)}")
    return matches[0]


def _labels(column: Any, field: str) -> list[Label]:
    """One label a row; "" for an empty one."""
    labels = [
        "" if empty else as_label(value) for value, empty in zip(column.tolist(), column.isna())
    ]
    if column.dtype.kind == "f" and (
        odd := [label for label in labels if label and isinstance(label, str)]
    ):
        raise InputError(
            f"'{field}' holds fractions such as {odd[0]}. "
            "Choose a field of class names or whole numbers."
        )
    return labels


def tidy_shapes(frame: Any) -> np.ndarray:
    """Flat, valid points or polygons; empty where a row has none."""
    shapes = np.array(frame.geometry.values, object)
    shapes[shapely.is_missing(shapes)] = shapely.Polygon()
    shapes = shapely.force_2d(shapes)
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    for at in owners[~np.isfinite(coordinates).all(axis=1)]:
        raise InputError(
            f"feature {frame.index[at]} has a coordinate that is no number. Correct or remove it."
        )
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    other = ~np.isin(shapely.get_type_id(shapes), _POINTS + _POLYGONS) & ~shapely.is_empty(shapes)
    for at in np.flatnonzero(other):
        parts = shapely.get_parts(shapes[at])
        dimensions = shapely.get_dimensions(parts)
        if dimensions.max() == 1:
            raise InputError(
                f"feature {frame.index[at]} is a line, which covers no pixel centre. "
                "Buffer lines into polygons, or remove them."
            )
        shapes[at] = shapely.union_all(parts[dimensions == dimensions.max()])
    return shapes
