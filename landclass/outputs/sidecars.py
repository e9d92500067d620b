"""A map's legend in the forms that GDAL, QGIS and landclass read."""

import json
from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np

from landclass.legend import UNCLASSIFIED_COLOUR, Legend, MapClass, rgb
from landclass.outputs.layout import Layout

LEGEND_TAG = "LANDCLASS_LEGEND"
# The types and usages of an attribute table's columns, by GDAL's numbers
_INTEGER, _REAL, _TEXT = "0", "1", "2"
_COUNT, _NAME, _VALUE, _RED, _GREEN, _BLUE = "1", "2", "5", "6", "7", "8"
_FIELDS = (
    ("Value", _INTEGER, _VALUE),
    ("Count", _REAL, _COUNT),
    ("Class", _TEXT, _NAME),
    ("Red", _INTEGER, _RED),
    ("Green", _INTEGER, _GREEN),
    ("Blue", _INTEGER, _BLUE),
)


def _entries(legend: Legend) -> list[MapClass]:
    return [*legend, MapClass(legend.unclassified, "unclassified", UNCLASSIFIED_COLOUR)]


def map_layout(legend: Legend) -> Layout:
    """Describe a class map's raster: one band of codes, a palette, and the legend in a tag."""
    palette = {item.code: (*rgb(item.colour), 255) for item in _entries(legend)}
    palette[legend.nodata] = (0, 0, 0, 0)
    tags = {LEGEND_TAG: json.dumps({"format": 1, **legend.to_dict()})}
    return Layout(["class"], legend.values.dtype, legend.nodata, palette, tags)


def write_sidecars(path: Path, legend: Legend, pixels: np.ndarray) -> None:
    """Write the .aux.xml that GDAL reads and the .qml that QGIS reads, beside a map.

    Parameters
    ----------
    path : Path
        The map.
    legend : Legend
        Its classes.
    pixels : numpy.ndarray
        The number of pixels at each position of the legend, and then of unclassified ones.
    """
    has_unclassified = pixels[len(legend)] > 0
    entries = _entries(legend) if has_unclassified else list(legend)
    auxiliary = path.with_name(path.name + ".aux.xml")
    # GDAL has begun that file if the coordinate system is one that a GeoTIFF cannot hold.
    root = xml.parse(auxiliary).getroot() if auxiliary.exists() else xml.Element("PAMDataset")
    root.append(_band_with_table(entries, pixels))
    _save(root, auxiliary)
    _save(_style(entries), path.with_suffix(".qml"))


def _band_with_table(entries: list[MapClass], pixels: np.ndarray) -> xml.Element:
    band = xml.Element("PAMRasterBand", band="1")
    names = {item.code: item.name for item in entries}
    categories = xml.SubElement(band, "CategoryNames")
    for value in range(max(names) + 1):
        xml.SubElement(categories, "Category").text = names.get(value, "")
    table = xml.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, definition in enumerate(_FIELDS):
        column = xml.SubElement(table, "FieldDefn", index=str(index))
        for tag, text in zip(("Name", "Type", "Usage"), definition):
            xml.SubElement(column, tag).text = text
    for index, item in enumerate(entries):
        row = xml.SubElement(table, "Row", index=str(index))
        for cell in item.code, pixels[index], item.name, *rgb(item.colour):
            xml.SubElement(row, "F").text = str(cell)
    return band


def _style(entries: list[MapClass]) -> xml.Element:
    root = xml.Element("qgis", version="3.28", styleCategories="Symbology")
    renderer = xml.SubElement(
        xml.SubElement(root, "pipe"), "rasterrenderer", type="paletted", band="1", opacity="1"
    )
    palette = xml.SubElement(renderer, "colorPalette")
    for item in entries:
        xml.SubElement(
            palette,
            "paletteEntry",
            value=str(item.code),
            color=item.colour,
            alpha="255",
            label=item.name,
        )
    return root


def _save(root: xml.Element, path: Path) -> None:
    xml.indent(root)
    path.write_text(xml.tostring(root, encoding="unicode") + "\n", encoding="utf-8")


def category_names(path: str) -> dict[int, str]:
    """Read class names from the categories or attribute table in another program's .aux.xml."""
    try:
        band = xml.parse(path + ".aux.xml").find("PAMRasterBand")
    except OSError, xml.ParseError:
        return {}
    if band is None:
        return {}
    names = {value: item.text for value, item in enumerate(band.findall("CategoryNames/Category"))}
    usages = [column.findtext("Usage") for column in band.iter("FieldDefn")]
    if _VALUE in usages and _NAME in usages:
        for row in band.iter("Row"):
            cells = [cell.text for cell in row]
            code = int(float(cells[usages.index(_VALUE)] or 0))
            names[code] = cells[usages.index(_NAME)]
    return {value: name.strip() for value, name in names.items() if name and name.strip()}
