"""A result is kept exactly as long as no file behind it changes."""

import os
import sys

import numpy as np
import pytest
import rasterio.shutil

import landclass
from landclass import batch
from landclass._util.fingerprints import fingerprint
from landclass.config import load_config
from landclass.truth.reading import source_files
from landclass.workflow import identity
from tests.support import frame, read, stripe_boxes, write_raster

LABELS = "crop", "forest", "water"


def skipped(project, **changes):
    project.run(**changes)
    return project.results[0].skipped


def listed(project, **changes):
    config = load_config(project.config(**changes))
    files = identity.input_files(config.scenes[0], config, None)
    return {os.path.relpath(file, project.folder).replace(os.sep, "/") for file in files}


def nested_vrt(project, name):
    """Write name.vrt over inner_name.vrt over name.tif, with a sidecar. Return the files' names."""
    folder = project.folder
    project.scene(project.planted.astype("uint8"), None, name)
    rasterio.shutil.copy(folder / f"{name}.tif", folder / f"inner_{name}.vrt", driver="VRT")
    text = (folder / f"inner_{name}.vrt").read_text()
    (folder / f"{name}.vrt").write_text(text.replace(f"{name}.tif", f"inner_{name}.vrt"))
    (folder / f"{name}.tif.aux.xml").write_text("<PAMDataset/>")
    return {f"{name}.vrt", f"inner_{name}.vrt", f"{name}.tif", f"{name}.tif.aux.xml"}


@pytest.mark.parametrize(
    "changes",
    [
        {"scenes": [{"stack": {"a": "scene.tif", "b": "x.vrt"}}]},
        {"scenes": [{"stack": {"a": "scene.tif", "b": {"path": "x.vrt", "register": "a"}}}]},
        {"scenes": [{"files": {"red": "scene.tif", "nir": "x.vrt"}}]},
        {"scenes": [{"path": "scene.tif", "register": "x.vrt"}]},
        {"mask": "x.vrt"},
        {"training": {"path": "x.vrt"}, "aoi": "train.gpkg"},
        {"corrections": [{"terrain": "x.vrt"}]},
        {"corrections": [{"normalise": "x.vrt"}]},
        {"output": {"like": "x.vrt"}},
        {"test": {"design": "stratified", "strata": "x.vrt"}},
    ],
)
def test_every_raster_is_followed_to_its_sources(project, changes):
    behind = nested_vrt(project, "x")
    assert listed(project, **changes) == behind | {"scene.tif", "train.gpkg", "test.gpkg"}


def test_the_source_of_a_vrts_mask(project):
    nested_vrt(project, "x")
    vrt = project.folder / "x.vrt"
    mask = (
        '<MaskBand><VRTRasterBand dataType="Byte"><SimpleSource><SourceFilename relativeToVRT="1">'
        "scene.tif</SourceFilename></SimpleSource></VRTRasterBand></MaskBand></VRTDataset>"
    )
    vrt.write_text(vrt.read_text().replace("</VRTDataset>", mask))
    assert "scene.tif" in listed(project, scenes="x.vrt")


def test_a_sidecar_that_appears_later(project):
    assert [skipped(project, output={"directory": "."}) for _ in "12"] == [False, True]
    (project.folder / "scene.tif.aux.xml").write_text("<PAMDataset/>")
    assert not skipped(project, output={"directory": "."})


@pytest.mark.parametrize(
    ("name", "driver", "companion"),
    [
        ("t.tab", "MapInfo File", "t.dat"),
        ("t.mif", "MapInfo File", "t.mid"),
        ("t.gml", "GML", "t.xsd"),
        ("t.gdb", "OpenFileGDB", "t.gdb/a00000009.gdbtable"),
    ],
)
def test_a_vector_files_companions(project, name, driver, companion):
    frame(stripe_boxes(LABELS)).to_file(project.folder / name, driver=driver)
    assert [skipped(project, training={"path": name}) for _ in "12"] == [False, True]
    assert str(project.folder / companion) in project.results[0].record["inputs"]


def test_a_vector_vrt_and_a_write_ahead_log(project):
    vrt, log = project.folder / "t.vrt", project.folder / "train.gpkg-wal"
    vrt.write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="train"><SrcDataSource relativeToVRT="1">train.gpkg'
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    log.write_bytes(b"edits")
    assert source_files(vrt) == (str(vrt), str(project.folder / "train.gpkg"), str(log))


def test_a_stac_items_bands_count_once_they_are_there(project):
    import json

    assets = {band: {"href": f"./{band}.tif"} for band in ("red", "nir")}
    item = {"type": "Feature", "stac_version": "1.0.0", "id": "a", "geometry": None, "links": []}
    item |= {"properties": {"datetime": "2020-01-01T00:00:00Z"}, "assets": assets}
    (project.folder / "item.json").write_text(json.dumps(item))
    expected = {"item.json", "train.gpkg", "test.gpkg"}
    for band in assets:
        write_raster(project.folder / f"{band}.tif", project.values[0])
        expected.add(f"{band}.tif")
        assert listed(project, scenes="item.json") == expected


def test_a_large_file_swapped_for_one_of_the_same_size_and_time(tmp_path):
    found = []
    for byte in b"a", b"b":
        (tmp_path / "new").write_bytes(bytes(100_000) + byte + bytes(5 << 20))
        os.utime(tmp_path / "new", (1e9, 1e9))
        os.replace(tmp_path / "new", tmp_path / "scene")
        found.append(fingerprint(str(tmp_path / "scene")))
    assert found[0] != found[1] == fingerprint(str(tmp_path / "scene"))


def test_a_shared_file_is_examined_once(years, monkeypatch):
    seen = []
    monkeypatch.setattr(identity, "fingerprint", lambda path: seen.append(path) or {"bytes": 1})
    batch.Plan(load_config(years.config(scenes="year_*.tif")))
    assert len(seen) == len(set(seen)) == 5


@pytest.fixture
def code(project, monkeypatch):
    """A project whose hooks may import from it, and whose imports are forgotten afterwards."""
    monkeypatch.setattr(sys, "path", [str(project.folder), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.chdir(project.folder)
    yield project
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def write(project, name, text):
    """Always at the same time, which Python's bytecode cache cannot tell apart."""
    path = project.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def masked_rows(project, **changes):
    return int((project.run(**changes) == 0).all(axis=1).sum())


MASK = "    return piece.where(piece.y < 4_000_000 - 30 * ROWS)\n"


@pytest.mark.parametrize(
    ("hook", "text", "edited"),
    [
        ("own_hook:f", "from own_rows import ROWS\ndef f(piece):\n", "own_rows.py"),
        ("own_hook.py:f", "def f(piece):\n    from own_pack import ROWS\n", "own_pack/rows.py"),
        (
            "own_hook.py:f",
            "from own_ns import rows\nROWS = rows.ROWS\ndef f(piece):\n",
            "own_ns/rows.py",
        ),
        (
            "own_hook.py:f",
            "import sys\nsys.path.append(__file__[:-11] + 'lib')\n"
            "from own_rows import ROWS\ndef f(piece):\n",
            "lib/own_rows.py",
        ),
    ],
)
def test_an_edited_module_runs_its_new_code(code, hook, text, edited):
    write(code, "own_hook.py", text + MASK)
    write(code, "own_pack/__init__.py", "import numpy, json\nfrom .rows import ROWS\n")
    for rows in 1, 2, 1:
        write(code, edited, f"ROWS = {rows}")
        assert masked_rows(code, corrections=[hook]) == rows
    assert skipped(code, corrections=[hook])
    assert all(path.startswith(str(code.folder)) for path in code.results[0].record["inputs"])


@pytest.mark.parametrize("named", ["tables/rows.txt", "tables", "tables/*.txt", "."])
def test_a_file_named_in_a_hooks_options(code, named):
    text = (
        "import functools, pathlib\n"
        "@functools.cache\n"
        "def rows():\n"
        "    return int(next(pathlib.Path(__file__).parent.glob('tables/*')).read_text())\n"
        "def f(piece, tables):\n"
        "    ROWS = rows()\n"
    )
    write(code, "own_hook.py", text + MASK)
    corrections = [{"hook": "own_hook.py:f", "tables": [{"first": [named]}]}]
    for rows in 1, 2:
        write(code, "tables/rows.txt", str(rows))
        assert masked_rows(code, corrections=corrections) == rows
    assert skipped(code, corrections=corrections)


def test_an_import_that_cannot_be_followed_is_always_redone(code):
    write(code, "own_hook.py", "def f(piece, name='os'):\n    __import__(name)\n    return piece")
    assert [skipped(code, corrections=["own_hook.py:f"]) for _ in "12"] == [False, False]


def test_a_hook_that_is_edited_after_its_config_was_read(code):
    write(code, "own_hook.py", "ROWS = 1\ndef f(piece):\n" + MASK)
    config = load_config(code.config(corrections=["own_hook.py:f"]))
    write(code, "own_hook.py", "ROWS = 2\ndef f(piece):\n" + MASK)
    batch.run(config)
    assert masked_rows(code, corrections=["own_hook.py:f"]) == 2


def test_a_saved_model_and_the_files_of_its_corrections(project):
    project.scene(project.values + 9, name="reference")
    project.run(corrections=[{"normalise": "reference.tif"}])
    saved = {"training": None, "model": "out/scene/model.json", "output": {"directory": "again"}}
    assert [skipped(project, **saved) for _ in "12"] == [False, True]
    project.scene(project.values + 10, name="reference")
    (result,) = landclass.run(project.config(**saved))
    assert not result.skipped
    assert np.array_equal(read(result.folder / "classes.tif"), project.planted + 1)


def test_an_edited_estimator_is_a_change(project):
    source = (
        "from sklearn.naive_bayes import GaussianNB\n"
        "def make():\n"
        "    return GaussianNB(var_smoothing={})\n"
    )
    skipped = []
    for smoothing in 0.01, 0.01, 0.02:
        (project.folder / "own.py").write_text(source.format(smoothing))
        project.run(classifier={"estimator": "own.py:make"})
        skipped.append(project.results[0].skipped)
    assert skipped == [False, True, False]
