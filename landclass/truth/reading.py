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
    """Labelled polygons and points, one for each usable row of a truth file.

    Attributes
    ----------
    name
        What messages call the source.
    shapes : (rows,) array of shapely geometries
        Valid, flat polygons or points, in `crs`.
    labels
        The class name or code of each row.
    table : pandas.DataFrame
        The file's columns without the geometry, indexed by feature id.
    crs
        The coordinate system, "pixel" for shapes drawn on the image, or None if it is unknown.
    field
        The column that holds the labels.
    notes
        Sentences for the user about the rows that were left out.

    Examples
    --------
    >>> truth = read_truth("sample_scenes/raleigh_train.gpkg", "label")
    >>> "water" in truth.labels
    True
    >>> "water" in truth.without(["Water"]).labels
    False
    """

    name: str
    shapes: np.ndarray
    labels: list[Label]
    table: Any
    crs: CRS | Literal["pixel"] | None
    field: str
    notes: tuple[str, ...] = ()

    @property
    def is_point(self) -> np.ndarray:
        """Whether each shape is a point or a multipoint, as a (rows,) bool array."""
        return np.isin(shapely.get_type_id(self.shapes), _POINTS)

    def only(self, keep: np.ndarray, *notes: str) -> "Truth":
        """Keep the rows where the (rows,) bool array `keep` is true, and append `notes`."""
        labels = [label for label, kept in zip(self.labels, keep) if kept]
        return replace(
            self,
            shapes=self.shapes[keep],
            labels=labels,
            table=self.table[keep],
            notes=self.notes + notes,
        )

    def without(self, ignore: Sequence[Label]) -> "Truth":
        """Leave out the rows of the classes in `ignore`, with a note that counts them."""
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
    """Read labelled shapes. Rows without a label or a geometry are left out, with a note.

    Parameters
    ----------
    source
        A vector file, a text table of points, a label raster or a GeoDataFrame.
    field
        The column of labels, in any letter case. A label raster needs none.
    layer
        The layer to read, if the file has several.
    crs
        A coordinate system that overrules the file's, or "pixel" for image coordinates.
    """
    name = source_name(source)
    with concerning(name):
        frame = read_frame(source, layer)
        columns = [column for column in frame.columns if column != frame.geometry.name]
        if is_raster(source) and field not in columns:
            field = columns[-1]  # the names if the raster has them, or else the codes

        field = find_column(str(field), columns)
        labels = _labels(frame[field], field)
        shapes = tidy_shapes(frame)
        table = frame.drop(columns=frame.geometry.name)
        truth = Truth(name, shapes, labels, table, frame_crs(frame, crs), field)

        unlabelled = np.array([label == "" for label in labels], bool)
        shapeless = shapely.is_empty(shapes) & ~unlabelled
        notes = []
        if unlabelled.any():
            notes.append(_left_out(name, frame.index[unlabelled], f"no '{field}'"))
        if shapeless.any():
            notes.append(_left_out(name, frame.index[shapeless], "no geometry"))
        truth = truth.only(~unlabelled & ~shapeless, *notes)
        if not truth.labels:
            raise InputError(
                f"no feature has both a geometry and a value in '{field}'. Label some."
            )
        return truth


def _left_out(name: str, ids: Sequence[Any], lack: str) -> str:
    return (
        f"{os.path.basename(name)}: left out {plural(len(ids), 'feature')} with {lack} "
        f"(id {listing(ids, 8)})."
    )


def source_name(source: Any) -> str:
    """Give the name by which messages call a source, without any secret in its address."""
    if isinstance(source, str | os.PathLike):
        return redact(os.fspath(source))
    return "the GeoDataFrame"


def source_files(source: Any) -> tuple[str, ...]:
    """List every file that is read for a vector file or a label raster."""
    if not isinstance(source, str | os.PathLike):
        return (source_name(source),)
    path = os.fspath(source)
    if is_raster(path) and not is_vector_vrt(path):
        return tuple(raster_files(path))
    return tuple(vector_files(path))


def frame_crs(frame: Any, override: str | None) -> CRS | Literal["pixel"] | None:
    """Give a GeoDataFrame's coordinate system, unless the user's `override` states another."""
    if override is not None:
        return "pixel" if str(override).lower() == "pixel" else parse_crs(override)
    # GeoPackage's way of saying that there is none
    if frame.crs is None or frame.crs.name.lower().startswith("undefined"):
        return None
    return CRS.from_wkt(frame.crs.to_wkt())


def find_column(wanted: str, columns: Sequence[Any]) -> Any:
    """Find the one column that is named `wanted`, exactly or else in another letter case."""
    matches = [column for column in columns if column == wanted]
    if not matches:
        matches = [column for column in columns if label_key(column) == label_key(wanted)]
    if len(matches) != 1:
        raise InputError(f"has no field '{wanted}'. {choices(wanted, columns)}")
    return matches[0]


def _labels(column: Any, field: str) -> list[Label]:
    """Convert a column to one label a row, with "" for an empty cell."""
    labels = [
        "" if empty else as_label(value) for value, empty in zip(column.tolist(), column.isna())
    ]
    if column.dtype.kind == "f":
        fractions = [label for label in labels if label and isinstance(label, str)]
        if fractions:
            raise InputError(
                f"'{field}' holds fractions such as {fractions[0]}. "
                "Choose a field of class names or whole numbers."
            )
    return labels


def tidy_shapes(frame: Any) -> np.ndarray:
    """Give each row of a GeoDataFrame as flat, valid points or polygons, in a (rows,) array.

    A row without a geometry gets an empty polygon. A line raises an `InputError`.
    """
    shapes = np.array(frame.geometry.values, object)
    shapes[shapely.is_missing(shapes)] = shapely.Polygon()
    shapes = shapely.force_2d(shapes)
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    not_finite = owners[~np.isfinite(coordinates).all(axis=1)]
    if len(not_finite):
        raise InputError(
            f"feature {frame.index[not_finite[0]]} has a coordinate that is no number. "
            "Correct or remove it."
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
