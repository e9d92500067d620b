"""Damage that is refused in a file is refused behind a VRT, and nothing else is."""

import os
import pickle

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.vrt import WarpedVRT

from landclass.grid import Window
from landclass.scenes import integrity
from landclass.scenes.files import RasterFile
from tests.support import refused, write_raster

VALUES = np.random.default_rng(0).integers(0, 2**16, (2, 100, 120), dtype="uint16")
TILES = {"tiled": True, "blockxsize": 64, "blockysize": 64}


def deflated(path, **profile):
    return write_raster(path, VALUES, compress="deflate", **(TILES | profile))


def damage(path):
    """Zero some bytes of the lower right tile, which GDAL then decodes without complaint."""
    with rasterio.open(path) as file:
        start = int(file.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 2))
    with open(path, "r+b") as file:
        file.seek(start + 200)
        file.write(bytes(8))


def mosaic(path, names, size=(100, 120), extra=""):
    """Put files side by side, each at this size, with their bands swapped."""
    height, width = size
    bands = ""
    for band in 1, 2:
        sources = "".join(
            f'<ComplexSource><SourceFilename relativeToVRT="1">{name}</SourceFilename>'
            f'<SourceBand>{3 - band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="120" '
            f'ySize="100"/><DstRect xOff="{at * width}" yOff="0" xSize="{width}" '
            f'ySize="{height}"/>{extra}</ComplexSource>'
            for at, name in enumerate(names)
        )
        bands += f'<VRTRasterBand dataType="UInt16" band="{band}">{sources}</VRTRasterBand>'
    shape = f'rasterXSize="{width * len(names)}" rasterYSize="{height}"'
    path.write_text(f"<VRTDataset {shape}>{bands}</VRTDataset>")
    return path


def read_all(path):
    file = pickle.loads(pickle.dumps(RasterFile(path)))
    return file.read(file.grid.window, [0, 1])


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("form", ["plain", "scaled", "coarser", "nested", "warped"])
def test_a_corrupt_block(tmp_path, form, interleave):
    source, path = deflated(tmp_path / "a.tif", interleave=interleave), tmp_path / "scene.vrt"
    if form == "warped":
        with rasterio.open(source) as file, WarpedVRT(file, crs="EPSG:4326") as warped:
            rasterio.shutil.copy(warped, path, driver="VRT")
    elif form == "nested":
        mosaic(path, [mosaic(tmp_path / "inner.vrt", ["a.tif"]).name])
    else:
        extra = "<ScaleRatio>0.5</ScaleRatio>" if form == "scaled" else ""
        mosaic(path, ["a.tif"], (33, 40) if form == "coarser" else (100, 120), extra)
    with rasterio.open(path) as file:
        assert np.array_equal(read_all(path), file.read())
    damage(source)
    with refused("a.tif", "checksum"):
        read_all(path)


def test_only_the_windows_that_are_read_count(tmp_path):
    deflated(tmp_path / "a.tif")
    damage(deflated(tmp_path / "b.tif"))
    file = RasterFile(mosaic(tmp_path / "scene.vrt", ["a.tif", "b.tif"]))
    assert np.array_equal(file.read(Window(0, 0, 100, 184), [1])[0, :, 120:], VALUES[0, :, :64])
    with refused("b.tif", "checksum"):
        file.read(Window(99, 184, 100, 185), [1])


def test_a_short_envi_file(tmp_path):
    source = write_raster(tmp_path / "a.img", VALUES, driver="ENVI")
    path = mosaic(tmp_path / "scene.vrt", ["a.img"])
    assert np.array_equal(read_all(path), VALUES[::-1])
    os.truncate(source, VALUES.nbytes - 500)
    with refused("a.img", "truncated"):
        read_all(path)


@pytest.mark.parametrize("compress", ["none", "deflate"])
def test_a_truncated_tiff(tmp_path, compress):
    source = write_raster(tmp_path / "a.tif", VALUES, compress=compress)
    os.truncate(source, source.stat().st_size - 500)
    with refused("scene.vrt", "damaged"):
        read_all(mosaic(tmp_path / "scene.vrt", ["a.tif"]))


@pytest.mark.parametrize("predictor", [1, 2])
def test_unchanged_pixels_are_decoded_once(tmp_path, monkeypatch, predictor):
    deflated(tmp_path / "a.tif", predictor=predictor)
    path, real, reads = mosaic(tmp_path / "scene.vrt", ["a.tif"]), rasterio.DatasetReader.read, []

    def counted(dataset, *arguments, **options):
        reads.append(dataset.driver)
        return real(dataset, *arguments, **options)

    monkeypatch.setattr(rasterio.DatasetReader, "read", counted)
    monkeypatch.setattr(integrity.zlib, "decompress", reads.append)
    file = RasterFile(path)
    file.read(file.grid.window, file.cheapest({1}))
    assert reads == ["VRT"]


def test_a_vrt_that_names_itself(tmp_path):
    with refused("scene.vrt"):
        read_all(mosaic(tmp_path / "scene.vrt", ["scene.vrt"]))
