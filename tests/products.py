"""Synthetic Landsat, Sentinel-2 and STAC products around given pixels."""

import json

import numpy as np
from affine import Affine

from tests.support import TRANSFORM, write_raster

OLI = dict(enumerate(["coastal", "blue", "green", "red", "nir", "swir1", "swir2"], 1))
S2_BANDS = {"02": 10, "03": 10, "04": 10, "08": 10, "11": 20, "12": 20, "01": 60}
CLEAR, CLOUD, SHADOW = 21824, 22280, 23888


def mtl_text(groups):
    lines = ["GROUP = LANDSAT_METADATA_FILE"]
    for name, keys in groups.items():
        lines += [
            f"  GROUP = {name}",
            *(f"    {key} = {json.dumps(value)}" for key, value in keys.items()),
            f"  END_GROUP = {name}",
        ]
    return "\n".join([*lines, "END_GROUP = LANDSAT_METADATA_FILE", "END"])


def factors(gain, offset):
    return {
        f"REFLECTANCE_{key}_BAND_{n}": value
        for n in OLI
        for key, value in (("MULT", gain), ("ADD", offset))
    }


def landsat(folder, values, quality=None, level=1, collection=2, elevation=47.03107233, **profile):
    """An OLI product of seven bands, with the factors of LC08_L1TP_193024_20180824."""
    folder.mkdir()
    contents = {
        "PROCESSING_LEVEL": "L2SP" if level == 2 else "L1TP",
        "COLLECTION_NUMBER": collection,
    }
    for n, plane in zip(OLI, values):
        contents[f"FILE_NAME_BAND_{n}"] = write_raster(
            folder / f"LC08_B{n}.TIF", plane, **profile
        ).name
    if quality is not None:
        key = "FILE_NAME_QUALITY_L1_PIXEL" if collection == 2 else "FILE_NAME_BAND_QUALITY"
        contents[key] = write_raster(
            folder / "LC08_QA.TIF", quality.astype("uint16"), **profile
        ).name
    image = {
        "SPACECRAFT_ID": "LANDSAT_8",
        "SENSOR_ID": "OLI_TIRS",
        "SUN_ELEVATION": elevation,
        "SUN_AZIMUTH": 150,
    }
    groups = {"PRODUCT_CONTENTS": contents, "IMAGE_ATTRIBUTES": image}
    if level == 2:
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = factors(2.75e-5, -0.2)
    groups["LEVEL1_RADIOMETRIC_RESCALING"] = factors(2e-5, -0.1)
    (folder / "LC08_MTL.txt").write_text(mtl_text(groups))
    return folder


def sentinel2(folder, values, scl, baseline="05.00", bands=S2_BANDS, origin=TRANSFORM, **profile):
    """An L2A product in JPEG 2000, from 10 m planes of which coarser bands take every nth pixel."""
    granule, images = "GRANULE/L2A_T17", []
    for (band, metres), plane in zip(
        [*(("B" + n, m) for n, m in bands.items()), ("SCL", 20)], [*values, scl]
    ):
        images.append(f"{granule}/IMG_DATA/R{metres}m/T17_20190212T192651_{band}_{metres}m")
        path, step = folder / (images[-1] + ".jp2"), metres // 10
        path.parent.mkdir(parents=True, exist_ok=True)
        place = Affine(origin.a * step, 0, origin.c, 0, origin.e * step, origin.f)
        write_raster(
            path,
            plane[::step, ::step],
            driver="JP2OpenJPEG",
            reversible=True,
            quality=100,
            transform=place,
            **profile,
        )
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
    (folder / "MTD_MSIL2A.xml").write_text(
        f'<n1:Product xmlns:n1="urn:synthetic"><PRODUCT_TYPE>S2MSI2A</PRODUCT_TYPE>'
        f"<PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>"
        + "".join(f"<IMAGE_FILE>{image}</IMAGE_FILE>" for image in images)
        + "<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
        + offsets * (baseline >= "04")
        + "</n1:Product>"
    )
    return folder


def stac_item(folder, values, version="1.0.0", prefix="", suffix="", offset=-0.1):
    """A Sentinel-2 item with a COG for each of blue, green, red and nir."""
    assets = {
        "visual": {"href": "absent.tif", "type": "image/tiff", "eo:bands": [{"common_name": "red"}]}
    }
    for name, plane in zip(["blue", "green", "red", "nir"], values):
        write_raster(
            folder / f"{name}.tif", np.ascontiguousarray(plane), driver="COG", blocksize=128
        )
        if version == "1.0.0":
            fields = {
                "eo:bands": [{"common_name": name}],
                "raster:bands": [{"scale": 1e-4, "offset": offset, "nodata": 0}],
            }
        else:
            fields = {
                "bands": [{"eo:common_name": name, "raster:scale": 1e-4, "nodata": 0}],
                "raster:offset": offset,
            }
        assets[f"asset-{name}"] = {
            "href": f"{prefix}{name}.tif{suffix}",
            "type": "image/tiff; application=geotiff",
            **fields,
        }
    properties = {"datetime": "2023-08-21T00:00:00Z", "platform": "sentinel-2a"}
    item = {
        "type": "Feature",
        "stac_version": version,
        "id": "S2A_L2A",
        "geometry": None,
        "links": [],
    }
    (folder / "item.json").write_text(
        json.dumps(item | {"properties": properties, "assets": assets})
    )
    return folder / "item.json"
