"""Searching a catalogue on loopback. Its pixels are synthetic."""

import copy
import json
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely

import landclass
from landclass.config import validate
from landclass.config.sources import SourceConfig
from landclass.features import make_feature
from landclass.opening.search import _bbox
from landclass.opening.series_listing import list_dates
from landclass.opening.sources import Recipe, complete, open_source, prepare_features
from landclass.scenes import open_product
from tests.series.cloudy import COMPUTE
from tests.support import CRS, box, frame, load, refused, shared, stripes, write_raster

BANDS = "blue", "green", "red", "nir"
DATES = ["2020-03-01", "2020-10-31"]
TILED = {"tiled": True, "blockxsize": 256, "blockysize": 256, "compress": "deflate"}
COG = "image/tiff; application=geotiff; profile=cloud-optimized"
BARE_ITEM = {
    "type": "Feature",
    "stac_version": "1.0.0",
    "properties": {"platform": "sentinel-2a", "s2:processing_baseline": "02.14"},
    "assets": {band: {"type": COG} for band in (*BANDS, "scl")},
}


class Served:
    """The catalogue's folder, and the means to fill it and to see what was asked of it."""

    def __init__(self, folder, port):
        self.folder, self.url, self.items = folder, f"http://127.0.0.1:{port}/stac", []
        self.values, self.planted = stripes(height=60)
        self.state = {"id": "test", "signature": "SECRET1", "throttles": False}
        self.set()

    def set(self, **state):
        self.state |= state
        (self.folder / "state.json").write_text(json.dumps(self.state))
        (self.folder / "items.json").write_text(json.dumps(self.items))

    def add(self, name, day, template=BARE_ITEM, ground=None, scl=4, **properties):
        """Add a copy of an item in which every link leads to this server."""
        item = copy.deepcopy(template)
        outline = geopandas.GeoSeries([ground or box(0, 0, *self.planted.shape)], crs=CRS)
        item |= {"id": name, "collection": "sentinel-2-l2a", "links": []}
        item["geometry"] = shapely.geometry.mapping(outline.to_crs(4326)[0])
        item["properties"] |= {"datetime": f"{day}T10:00:00Z", "eo:cloud_cover": 5, **properties}
        for key, asset in item["assets"].items():
            asset.pop("alternate", None)
            asset["href"] = f"{name}_{key}.tif"
            values = self.values[{"B02": 0, "B03": 1, "B04": 2, "B08": 3}.get(key, 0)]
            if key in BANDS:
                values = self.values[BANDS.index(key)]
            if key.lower() == "scl":
                values = np.broadcast_to(scl, values.shape).astype("uint8")
            else:
                values = values + 1000
            write_raster(self.folder / asset["href"], values, **TILED)
        self.items.append(item)
        self.set()

    def series(self, **keys):
        search = {"catalog": self.url, "collection": "sentinel-2-l2a", **keys}
        return {"name": "scene", "series": search, "dates": DATES, "composite": "median"}

    def listed(self, **keys):
        entry = self.series(**keys)
        del entry["name"]
        entry["aoi"] = frame([("", box(0, 0, 60, 60))])
        return list_dates(validate(SourceConfig, entry))

    def requests(self):
        return [json.loads(line) for line in (self.folder / "log.jsonl").read_text().splitlines()]


@pytest.fixture
def served(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    folder = tmp_path / "served"
    folder.mkdir()
    command = [sys.executable, Path(__file__).with_name("catalogue_server.py"), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield Served(folder, int(process.stdout.readline()))
        finally:
            process.kill()


def test_pages_throttling_reprocessing_and_cloud(served):
    served.add("new", "2020-04-01", **{"s2:processing_baseline": "05.00"})
    served.add("old", "2020-04-01")
    served.add("west", "2020-05-01", ground=box(0, 0, 60, 35))
    served.add("east", "2020-05-01", ground=box(0, 25, 60, 35))
    served.add("cloudy", "2020-06-01", **{"eo:cloud_cover": 90})
    served.add("elsewhere", "2020-07-01", ground=box(500, 500, 60, 60))
    served.add("last", "2020-10-31")
    served.add("late", "2020-11-01")
    served.set(throttles=True)
    scenes = served.listed(max_cloud=60)
    assert [scene.name for scene in scenes] == ["new", "east", "west", "last"]
    assert "1 that a later processing replaces and 1 by 'max_cloud'" in scenes.notes[0]
    assert 429 in [request["status"] for request in served.requests()]


def test_an_empty_result_says_why(served):
    served.add("late", "2021-01-01")
    with refused("no item", "Widen 'dates'"):
        served.listed()
    with refused("no collection 'sentinel-2-l2b'", "sentinel-2-l2a"):
        served.listed(collection="sentinel-2-l2b")
    served.add("cloudy", "2020-06-01", **{"eo:cloud_cover": 90})
    with refused("the clearest has 90%"):
        served.listed(max_cloud=10)
    with refused("did not answer"):
        served.listed(catalog=f"{served.url}/nothing")


@pytest.mark.parametrize("catalogue", ["test", "microsoft-pc"])
def test_a_signature_that_expires_between_reads_is_renewed(served, catalogue):
    served.values, served.planted = stripes(height=1024, width=80, noise=300)
    served.add("a", "2020-04-01")
    served.set(id=catalogue)
    scene = open_product(served.listed()[0].entry.path).scene()
    on_a_worker = pickle.loads(pickle.dumps(scene))
    for number, own in enumerate([scene, on_a_worker]):
        served.set(signature=f"SECRET{number + 2}")
        assert np.allclose(own.read(), (served.values + 1000) / 1e4)
    assert 403 in [request["status"] for request in served.requests()]


def test_a_search_across_the_antimeridian_takes_the_short_way():
    assert _bbox(shapely.points([(179.5, -17), (-179.5, -16)])) == [179.5, -17, -179.5, -16]


@pytest.mark.parametrize("real", [None, "es_s2_c1.json", "pc_s2_l2a.json"])
def test_polygons_alone_give_a_map_and_a_rerun_is_skipped(served, project, real):
    template = load(shared(f"data/stac/{real}")) if real else BARE_ITEM
    served.set(id="microsoft-pc" if real == "pc_s2_l2a.json" else "test")
    cloud_above = np.where(np.arange(60) < 30, 9, 4)[:, None]
    served.add("a", "2020-04-01", template, scl=cloud_above)
    served.add("b", "2020-05-01", template, scl=cloud_above[::-1])
    keys = {"scenes": served.series(), "features": list(BANDS)}
    assert np.array_equal(project.run(**keys), served.planted + 1)
    assert project.file("run")["items"] == ["a", "b"]
    assert "SECRET" not in (project.out / "run.json").read_text("utf-8")

    served.set(signature="SECRET2")
    project.run(**keys)
    assert project.results[0].skipped
    served.add("c", "2020-06-01", template)
    project.run(**keys)
    assert project.file("run")["items"] == ["a", "b", "c"]


def test_only_the_blocks_that_are_needed_are_fetched_and_none_twice(served, project):
    served.values, _ = stripes(height=1536, noise=100)
    served.values = np.pad(served.values, ((0, 0), (0, 0), (0, 196)), "reflect")
    served.add("clear", "2020-04-01")
    served.add("cloudy", "2020-05-01", scl=9)
    classes = project.run(scenes=served.series(), features=["red", "nir"])
    assert classes.shape[0] < 256  # the polygons' surroundings, of 1536 rows

    fetched = defaultdict(list)
    for request in served.requests():
        if request["range"]:
            start, end = map(int, request["range"].removeprefix("bytes=").split("-"))
            fetched[request["path"][1:-4]].append((start, end))
    assert set(fetched) == {
        f"{day}_{band}" for day in ("clear", "cloudy") for band in BANDS[2:]
    } | {
        "clear_scl",
        "cloudy_scl",
    }
    header = 16384  # GDAL's first request
    with_pixels = {name for name, spans in fetched.items() if max(spans)[1] > header}
    assert with_pixels == {"clear_red", "clear_nir"}
    for name in with_pixels:
        spans = sorted(span for span in fetched[name] if span[1] > header)
        assert all(start > end for (_, end), (start, _) in pairwise(spans))
        assert spans[-1][1] < (served.folder / f"{name}.tif").stat().st_size / 3


@pytest.mark.parametrize(
    ("keys", "feature", "bands"),
    [
        ({}, {"statistic": "max", "of": "ndvi"}, ["red", "nir"]),
        ({"every": "4 months"}, "t2.green - t1.ndvi", ["green", "red", "nir"]),
        ({"composite": "medoid"}, "green", BANDS),  # which chooses its date by all of them
    ],
)
def test_a_band_that_is_not_read_is_never_asked_for(served, keys, feature, bands):
    served.add("a", "2020-04-01")
    served.add("b", "2020-08-01")
    entry = served.series() | keys | {"aoi": frame([("", box(0, 0, 60, 60))])}
    del entry["name"]
    recipe = Recipe([make_feature(feature)])
    series = open_source(validate(SourceConfig, entry), "year", COMPUTE, recipe)
    features = prepare_features(series, complete(recipe, series), COMPUTE)
    values = features.read()
    assert np.isfinite(values).all()
    asked = {request["path"] for request in served.requests() if ".tif" in request["path"]}
    assert asked == {f"/{day}_{band}.tif" for day in "ab" for band in (*bands, "scl")}
    on_a_worker = pickle.loads(pickle.dumps(features))
    assert np.array_equal(on_a_worker.read(), values)
    for own in series, on_a_worker.source:  # the picture of a report may want another band
        assert np.allclose(own.read(bands=own.bands[:1]), (served.values[0] + 1000) / 1e4)


def test_an_item_collection_at_a_url_is_read_to_its_last_page(served):
    served.add("a", "2020-04-01")
    served.add("b", "2020-05-01")
    following = [{"rel": "next", "href": "second.json?sig=SECRET1"}]
    for name, item, links in zip(["first", "second"], served.items, [following, []]):
        for asset in item["assets"].values():
            asset["href"] = f"{served.url.removesuffix('stac')}{asset['href']}?sig=SECRET1"
        page = {"type": "FeatureCollection", "features": [item], "links": links}
        (served.folder / f"{name}.json").write_text(json.dumps(page))
    url = served.url.replace("stac", "first.json?sig=SECRET1")
    assert [own.name for own in list_dates(validate(SourceConfig, {"series": url}))] == ["a", "b"]
    scene = landclass.open_scene(series=url, composite="mean")
    assert np.allclose(scene, (served.values + 1000) / 1e4)
