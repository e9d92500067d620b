"""Truth files that GDAL reads: vector layers, archives of them, and spreadsheets."""

import json
import os
import re
import shutil
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy import pandas
lazy import pyogrio
lazy from pyogrio.errors import DataLayerError, DataSourceError

from landclass._util.paths import is_local
from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError, choices, listing
from landclass.truth.companions import vector_files
from landclass.truth.suggested import DOUBTFUL_LAYER, PLACES_LAYER
lazy from landclass._util.delimited import read_text
lazy from landclass.truth.tables import has_header, read_table

_ARCHIVES = ".zip", ".scp", ".scpx"
_BYTES = "ISO-8859-1"  # one character for each byte, so nothing is lost


def read_vectors(path: str, layer: str | None, encoding: str | None) -> Any:
    """Read a layer as a GeoDataFrame. Without `layer`, all folders of a KML file are read."""
    with _opened(path) as readable:
        layers = {}
        for file in _members(readable):
            for name, geometry_type in pyogrio.list_layers(file):
                if geometry_type is not None:
                    layers[name] = file
        if not layers:
            raise InputError("has no layer with geometry. Give a file of polygons or points.")
        if path.lower().endswith((".kml", ".kmz")):
            names = list(layers) if layer is None else [_chosen(layer, layers)]
            return _folders(readable, names)
        layer = _chosen(layer, layers)
        frame = _layer(layers[layer], layer, encoding)
    if path.lower().endswith((".geojson", ".json")) and is_local(path):
        _require_every_feature(path, len(frame))
    return frame


def read_sheet(path: str, layer: str | None) -> Any:
    """Read a spreadsheet as a text table. Sheets without coordinates need no `layer` to skip."""
    with _opened(path) as readable:
        sheets = {}
        for name, _ in pyogrio.list_layers(readable):
            cells = pyogrio.read_dataframe(
                readable, name, read_geometry=False, HEADERS="DISABLE", FIELD_TYPES="STRING"
            )
            # GDAL may take the first row for the fields' names all the same.
            has_names = not all(re.fullmatch(r"Field\d+", field) for field in cells.columns)
            sheets[name] = cells.to_csv(
                sep="\t", header=has_names, index=False, lineterminator="\n"
            )
    if layer is not None:
        return read_table(sheets[_chosen(layer, sheets)])
    placed = [name for name, text in sheets.items() if has_header(text)]
    return read_table(sheets[_chosen(None, placed)] if placed else next(iter(sheets.values()), ""))


def _chosen(layer: str | None, layers: Collection[str]) -> str:
    # A file from `suggest` needs no 'layer'. In a list, one that it lacks is for the other files.
    if set(layers) - {DOUBTFUL_LAYER} == {PLACES_LAYER} and layer not in layers:
        return PLACES_LAYER
    if layer is None and len(layers) > 1:
        raise InputError(
            f"has several layers: {listing(layers)}. Name one with 'layer' (--layer). "
            "For a mask or --aoi, save that layer as a file of its own."
        )
    if layer is not None and layer not in layers:
        raise InputError(f"has no layer '{layer}'. {choices(layer, layers)}")
    return layer or next(iter(layers))


@contextmanager
def _opened(path: str) -> Iterator[str]:
    """Give a path by which pyogrio finds the file, and turn its failures into ours."""
    # pyogrio parses a path as a URL, unless it starts with a drive.
    misread = is_local(path) and re.search("[!;]", path) and not re.match("[A-Za-z]:", path)
    try:
        with warnings.catch_warnings(action="ignore"):
            if not misread:
                yield path
                return
            with TemporaryFolder() as folder:
                copy = folder / re.sub("[!;]", "_", os.path.basename(path))
                if os.path.isdir(path):
                    shutil.copytree(path, copy)
                else:
                    for file in vector_files(path):
                        shutil.copyfile(file, folder / re.sub("[!;]", "_", os.path.basename(file)))
                yield str(copy)
    except (DataSourceError, DataLayerError, UnicodeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot be read as polygons or points ({str(error).split(';')[0]}). Save it as a "
            "GeoPackage."
        ) from None


def _members(path: str) -> list[str]:
    """List an archive's vector files, even those in folders, which GDAL misses; or the file."""
    if not (path.lower().endswith(_ARCHIVES) and is_local(path)):
        return [path]
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if name.lower().endswith((".shp", ".gpkg")) and not name.startswith("__MACOSX")
        ]
    return [f"/vsizip/{{{path}}}/{name}" for name in names] or [path]


def _read(path: str, layer: str, encoding: str | None = None) -> Any:
    return pyogrio.read_dataframe(
        path, layer, encoding=encoding, fid_as_index=True, force_2d=True, on_invalid="fix"
    )


def _layer(path: str, layer: str, encoding: str | None) -> Any:
    """Read one layer. A shapefile's text is in `encoding`, or as it declares, or else UTF-8.

    The fields that are not are listed in ``attrs["undecoded"]``: they matter only if used.
    """
    if path.lower().endswith((".gpkg", ".geojson", ".json")):  # always UTF-8
        return _read(path, layer)
    about = pyogrio.read_info(path, layer)
    if about["driver"] != "ESRI Shapefile":
        return _read(path, layer, encoding)
    is_declared = about["encoding"] == "UTF-8"  # GDAL converts what is declared
    if is_declared and encoding is None:
        return _read(path, layer)

    def decoded(value: Any) -> Any:
        return value.encode(_BYTES).decode(encoding or "utf-8") if isinstance(value, str) else value

    frame, undecoded = _read(path, layer, _BYTES), []
    for raw_name in frame.columns.drop(frame.geometry.name):
        name = raw_name
        try:
            name = decoded(raw_name)
            frame = frame.rename(columns={raw_name: name})
            if frame[name].dtype.kind == "O":
                frame[name] = frame[name].map(decoded)
        except UnicodeError:
            undecoded.append(name)
    frame.attrs["undecoded"] = undecoded
    return frame


def _folders(path: str, names: list[str]) -> Any:
    """Read some folders of a KML file, with each row's folder in the field `folder`."""
    frames = []
    for name in names:
        frame = _read(path, name)
        if "folder" not in frame.columns:
            frame["folder"] = re.sub(r" \(#\d+\)$", "", name)  # GDAL numbers a repeated name
        if len(names) > 1:
            frame.index = [f"{name} {row}" for row in frame.index]
        frames.append(frame)
    return pandas.concat([frame for frame in frames if len(frame)] or frames[:1])


def _require_every_feature(path: str, count: int) -> None:
    """GDAL passes over a GeoJSON feature with a misspelt type, and says nothing."""
    with suppress(json.JSONDecodeError):  # GDAL reads some that are not quite JSON
        lost = len(json.loads(read_text(path)).get("features", ())) - count
        if lost > 0:
            raise InputError(
                f'{lost} of its features cannot be read. Check that each has "type": "Feature".'
            )
