"""Writing a map's polygons to a GeoPackage, with their QGIS style inside it."""

import re
import shutil
import sqlite3
import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np
import pyogrio.raw
import shapely

from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError
from landclass.legend import UNCLASSIFIED_COLOUR, MapClass, rgb
from landclass.maps.class_map import ClassMap
from landclass.maps.vectors import Polygons
from landclass.outputs.overwriting import Kind
from landclass.outputs.staging import staged

#: It has no marks, since polygons are there to be edited: `is_untouched` judges such a file.
POLYGONS = Kind("file of polygons", (".gpkg",), ())
FIELDS = ["code", "label", "hectares"]
NO_POLYGON = "the map holds no valid pixel, so it has no polygon. Check its nodata value."

_LAYER = "polygons"
_STYLES = "layer_styles"  # where QGIS looks for a layer's style
_STAMP = "Written by landclass at "


def save_polygons(batches: Iterable[Polygons], class_map: ClassMap, path: Path) -> None:
    """Write polygons and their style, whole or not at all."""
    journals = [f"{path.name}-wal", f"{path.name}-shm"]  # of the old file, they would spoil the new
    with staged(path.parent, class_map.info.sources, journals) as stage:
        # pyogrio reads a path as a URL, so one with these signs is written elsewhere first.
        is_misread = re.search("[!;]", str(stage))
        with TemporaryFolder(None if is_misread else stage.parent) as folder:
            draft = folder / "draft.gpkg"
            _add_style(draft, _write_layer(batches, class_map, draft))
            with closing(sqlite3.connect(draft)) as database, database:
                stamping = "UPDATE gpkg_contents SET description = ? || last_change"
                database.execute(stamping, [_STAMP])
            shutil.move(draft, stage / path.name)


def _write_layer(batches: Iterable[Polygons], class_map: ClassMap, path: Path) -> list[MapClass]:
    """Write the polygons batch by batch, and return the classes that their style needs."""
    crs = class_map.grid.crs.to_wkt() if class_map.grid.crs else None
    codes: set[int] = set()
    for batch in batches:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            pyogrio.raw.write(
                path,
                shapely.to_wkb(batch.geometry),
                [batch.code, batch.label, batch.hectares],
                FIELDS,
                layer=_LAYER,
                driver="GPKG",
                geometry_type="Polygon",
                crs=crs,
                append=bool(codes),
            )
        codes.update(np.unique(batch.code).tolist())
    if not codes:
        raise InputError(NO_POLYGON)
    legend = class_map.legend
    if legend.unclassified in codes:
        return [*legend, MapClass(legend.unclassified, "unclassified", UNCLASSIFIED_COLOUR)]
    return list(legend)


def is_untouched(path: Path) -> bool:
    """Tell whether a file holds polygons that landclass wrote, and that nobody has edited since."""
    if not path.is_file() or path.with_name(f"{path.name}-wal").exists():
        return False
    address = f"{path.absolute().as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            query = "SELECT table_name, description = ? || last_change FROM gpkg_contents"
            unchanged = dict(database.execute(query, [_STAMP]))
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({_LAYER})")]
    except sqlite3.Error:
        return False
    return unchanged == {_LAYER: True, _STYLES: True} and columns == ["fid", "geom", *FIELDS]


def _add_style(path: Path, classes: list[MapClass]) -> None:
    row = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": _LAYER,
        "f_geometry_column": "geom",
        "styleName": "classes",
        "styleQML": _style(classes),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "The map's classes in their colours",
        "owner": "",
        "ui": "",
        "update_time": np.datetime64("now", "ms"),
    }
    cells = [
        np.array([value], object if isinstance(value, str) else None) for value in row.values()
    ]
    pyogrio.raw.write(path, None, cells, list(row), layer=_STYLES, driver="GPKG")


def _style(classes: list[MapClass]) -> str:
    """Write the QML that fills each polygon with the colour of its code."""
    root = xml.Element("qgis", version="3.28", styleCategories="Symbology")
    renderer = xml.SubElement(root, "renderer-v2", type="categorizedSymbol", attr="code")
    categories = xml.SubElement(renderer, "categories")
    symbols = xml.SubElement(renderer, "symbols")
    for number, item in enumerate(classes):
        category = {"value": str(item.code), "label": item.name, "symbol": str(number)}
        xml.SubElement(categories, "category", category, render="true")
        symbol = xml.SubElement(symbols, "symbol", type="fill", name=str(number), alpha="1")
        layer = xml.SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        options = xml.SubElement(layer, "Option", type="Map")
        colour = ",".join(map(str, [*rgb(item.colour), 255]))
        for name, value in {"color": colour, "style": "solid", "outline_style": "no"}.items():
            xml.SubElement(options, "Option", type="QString", name=name, value=value)
    return xml.tostring(root, encoding="unicode")
