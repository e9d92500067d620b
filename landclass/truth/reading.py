"""Reading labelled polygons and points from any vector file or GeoDataFrame."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
import shapely
from rasterio.crs import CRS

from landclass._util.notes import Remark
from landclass._util.paths import is_local
from landclass.errors import InputError, choices, concerning, listing, plural, redact
from landclass.geometry.placement import Placement
from landclass.grid import parse_crs
from landclass.legend import Label, as_label, label_key
from landclass.scenes.dependencies import raster_files
from landclass.truth.companions import is_vector_vrt, vector_files
from landclass.truth.formats import files_named, is_raster, read_frame, states_crs
from landclass.truth.rasters import Product, read_labels
lazy from landclass.geometry.longitudes import the_short_way
lazy from landclass.truth.tables import WGS84
lazy from landclass.truth.where import matching

_POINTS = [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT]
_POLYGONS = [shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON]


@dataclass(frozen=True, eq=False)
class Truth:
    """Labelled polygons and points, one for each usable row of a truth file.

    Attributes
    ----------
    name
        What messages call the source.
    geometry : (rows,) array of shapely geometries, or (rows, 2) coordinates
        Valid, flat polygons or points, in `crs`. A file of single points keeps only their
        coordinates, in a fifteenth of the memory. `shapes` gives geometries either way.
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
    is_table
        Whether it comes from a text table or a spreadsheet.
    names, colours
        What a label raster calls its codes, and its palette. They are None for other truth.
    product
        The land-cover product that labels the pixels, if `shapes` are only its blocks.

    Examples
    --------
    >>> truth = read_truth("sample_scenes/raleigh_train.gpkg", "label")
    >>> "water" in truth.labels
    True
    >>> "water" in truth.without(["Water"]).labels
    False
    """

    name: str
    geometry: np.ndarray
    labels: list[Label]
    table: Any
    crs: CRS | Literal["pixel"] | None
    field: str
    notes: tuple[str, ...] = ()
    is_table: bool = False
    names: Mapping[int, str] | None = None
    colours: Mapping[int, str] | None = None
    product: Product | None = None

    @property
    def is_raster(self) -> bool:
        """Whether it comes from a label raster."""
        return self.names is not None

    @property
    def shapes(self) -> np.ndarray:
        """Each row's shapely geometry. For a few of many points, use `as_shapes` on those."""
        return as_shapes(self.geometry)

    @cached_property
    def is_point(self) -> np.ndarray:
        """Whether each shape is a point or a multipoint, as a (rows,) bool array."""
        if are_coordinates(self.geometry):
            return np.ones(len(self.geometry), bool)
        return np.isin(shapely.get_type_id(self.geometry), _POINTS)

    def only(self, keep: np.ndarray, *notes: str) -> Truth:
        """Keep the rows where the (rows,) bool array `keep` is true, and append `notes`."""
        return replace(self.take(np.flatnonzero(keep)), notes=self.notes + notes)

    def take(self, rows: np.ndarray) -> Truth:
        """Keep the rows at these positions."""
        labels = [self.labels[row] for row in rows.tolist()]
        table = self.table.take(rows)
        return replace(self, geometry=self.geometry[rows], labels=labels, table=table)

    def __getstate__(self) -> dict[str, Any]:
        if are_coordinates(self.geometry):
            return vars(self)
        # Many times faster than pickling the shapes one by one
        return vars(self) | {"geometry": shapely.to_wkb(self.geometry).tolist()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["geometry"], list):
            vars(self)["geometry"] = shapely.from_wkb(np.array(state["geometry"], object))

    def placed_on(self, scene: Placement) -> Truth:
        """Take a table without a coordinate system as WGS 84, if that puts it on the scene."""
        if not self.is_table or self.crs is not None or scene.crs is None:
            return self
        own = self.geometry
        x, y = (own if are_coordinates(own) else shapely.get_coordinates(own)).T
        if np.abs(x).max() > 360 or np.abs(y).max() > 90:
            return self
        degrees = parse_crs(WGS84)
        columns, rows = scene.to_pixel(x, y, degrees)
        height, width = scene.grid.shape
        if not ((rows >= 0) & (rows <= height) & (columns >= 0) & (columns <= width)).any():
            return self
        note = Remark(f"{os.path.basename(self.name)}: its coordinates were taken as WGS 84.")
        return replace(self, crs=degrees, notes=(*self.notes, note))

    def without(self, ignore: Sequence[Label]) -> Truth:
        """Leave out the rows of the classes in `ignore`, with a note that counts them."""
        keys = {label_key(as_label(label)) for label in ignore}
        ignored = {label for label in set(self.labels) if label_key(label) in keys}
        keep = np.array([label not in ignored for label in self.labels], bool)
        if keep.all():
            return self
        dropped = sorted(set(map(str, ignored)))
        note = (
            f"{os.path.basename(self.name)}: "
            f"ignored {plural(int((~keep).sum()), 'feature')} of {listing(dropped)}."
        )
        return self.only(keep, note)


def are_coordinates(geometry: np.ndarray) -> bool:
    """Tell whether some of a `Truth.geometry` holds the coordinates of points, and no shapes."""
    return geometry.ndim == 2


def as_shapes(geometry: np.ndarray) -> np.ndarray:
    """Give some rows of a `Truth.geometry` as a (rows,) array of shapely geometries."""
    return shapely.points(geometry) if are_coordinates(geometry) else geometry


def read_truth(
    source: Any,
    field: str | None,
    layer: str | None = None,
    crs: str | None = None,
    *,
    where: str | None = None,
    encoding: str | None = None,
    scene: Placement | None = None,
    sample: bool = True,
) -> Truth:
    """Read labelled shapes. Rows without a label or a geometry are left out, with a note.

    Parameters
    ----------
    source
        A vector file, a table, a label raster, a pattern or list of files, or a GeoDataFrame.
    field
        The column of labels, in any letter case. A label raster needs none.
    layer
        The layer to read, if the file has several.
    crs
        A coordinate system that overrules the file's, or "pixel" for image coordinates.
    where
        An SQL condition that chooses the rows.
    encoding
        That of a shapefile or a text table.
    scene, sample
        The scene under which a label raster is read, and whether a product may be sampled.
    """
    name = source_name(source)
    with concerning(name):
        if is_raster(source) and (os.path.exists(source) or not is_local(source)):
            override = crs if crs is None or str(crs).lower() == "pixel" else parse_crs(crs)
            frame = read_labels(source, override, scene, sample)
        else:
            frame = read_frame(source, layer, encoding, crs)
        about = {} if frame is source else frame.attrs
        frame = frame.copy(deep=False)
        frame.attrs = {}  # pandas would copy them at every step
        columns = [column for column in frame.columns if column != frame.geometry.name]
        if is_raster(source) and field not in columns:
            field = columns[-1]  # the names if the raster has them, or else the codes

        require_decoded(about.get("undecoded", ()), str(field), columns, where, encoding)
        field = find_column(str(field), columns)
        require_in_every_file(field, about.get("fields", {}))
        notes: list[str] = []
        if where:
            chosen = matching(frame[columns], where)
            counts = f"{chosen.sum():,} of {plural(len(frame), 'feature')}"
            notes.append(Remark(f"{os.path.basename(name)}: 'where' kept {counts}."))
            frame = frame[chosen]
        labels = _labels(frame[field], field)
        shapes = tidy_shapes(frame)
        product = about.get("product")
        truth = Truth(
            name,
            shapes,
            labels,
            frame.drop(columns=frame.geometry.name),
            frame_crs(frame, None if product else crs),
            field,
            is_table=about.get("is_table", False),
            names=about.get("names"),
            colours=about.get("colours"),
            product=product,
        )

        unlabelled = np.array([label == "" for label in labels], bool)
        shapeless = shapely.is_empty(shapes) & ~unlabelled
        if unlabelled.any():
            notes.append(_left_out(name, frame.index[unlabelled], f"no '{field}'"))
        if shapeless.any():
            notes.append(_left_out(name, frame.index[shapeless], "no geometry"))
        truth = truth.only(~unlabelled & ~shapeless, *notes)
        if not truth.labels:
            raise InputError(
                f"no feature has both a geometry and a value in '{field}'. Label some."
            )
        if (shapely.get_type_id(truth.geometry) == shapely.GeometryType.POINT).all():
            truth = replace(truth, geometry=shapely.get_coordinates(truth.geometry))
        return truth.placed_on(scene) if scene else truth


def require_decoded(
    undecoded: Sequence[str],
    field: str,
    columns: Sequence[str],
    where: str | None,
    encoding: str | None,
) -> None:
    """Refuse a shapefile whose text cannot be read, if any of that text is needed."""
    is_found = label_key(field) in map(label_key, columns)
    for name in undecoded:
        in_condition = re.search(rf"(?i)\b{re.escape(name)}\b", where or "")
        may_be_meant = not is_found and not name.isascii()
        if label_key(name) == label_key(field) or in_condition or may_be_meant:
            cause = f"is not {encoding}" if encoding else "is not UTF-8 and declares no encoding"
            raise InputError(
                f"its text {cause}. State the right one with 'encoding' (--encoding), such as "
                "cp1252, cp1251 or gbk, or write that name in a .cpg file beside the .shp."
            )


def require_in_every_file(field: str, fields: Mapping[str, Sequence[str]]) -> None:
    lacking = [file for file, own in fields.items() if field not in own]
    if lacking:
        raise InputError(
            f"{listing(lacking, 5)} has no field '{field}'. Add it or, if each file is one class, "
            "set 'field: file'."
        )


def _left_out(name: str, ids: Sequence[Any], lack: str) -> str:
    return (
        f"{os.path.basename(name)}: left out {plural(len(ids), 'feature')} with {lack} "
        f"(id {listing(ids, 8)})."
    )


def source_name(source: Any) -> str:
    """Give the name by which messages call a source, without any secret in its address."""
    if isinstance(source, str | os.PathLike):
        return redact(os.fspath(source))
    if isinstance(source, list | tuple):
        return listing(map(source_name, source), 3)
    return "the GeoDataFrame"


def source_files(source: Any) -> tuple[str, ...]:
    """List every file that is read for vector files or a label raster."""
    if not isinstance(source, str | os.PathLike | list | tuple):
        return (source_name(source),)
    files: list[str] = []
    for path in files_named(source):
        if is_raster(path) and not is_vector_vrt(path):
            files += raster_files(path)
        else:
            files += vector_files(path)
    return tuple(files)


def frame_crs(frame: Any, override: str | None) -> CRS | Literal["pixel"] | None:
    """Give a GeoDataFrame's coordinate system, unless the user's `override` states another."""
    if override is not None:
        return "pixel" if str(override).lower() == "pixel" else parse_crs(override)
    if not states_crs(frame):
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
    read = cache(as_label)  # it is slow, and labels repeat
    cells = zip(column.tolist(), column.isna().tolist())
    labels = ["" if empty else read(str(value)) for value, empty in cells]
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
    is_deep = shapely.get_coordinate_dimension(shapes) > 2
    shapes[is_deep] = shapely.force_2d(shapes[is_deep])
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    not_finite = owners[~np.isfinite(coordinates).all(axis=1)]
    if len(not_finite):
        raise InputError(
            f"feature {frame.index[not_finite[0]]} has a coordinate that is no number. "
            "Correct or remove it."
        )
    if frame.crs is not None and frame.crs.is_geographic:
        shapes = the_short_way(shapes)  # until it is joined up, such a polygon may cross itself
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
