"""Every command, config and Python block of the manual, run in order on the sample."""

import contextlib
import dataclasses
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import geopandas
import jsonschema
import numpy as np
import pytest
import rasterio
from ruamel.yaml import YAML

import landclass
from landclass import cli
from landclass.classifiers import METHODS
from landclass.corrections import BUILT_IN
from landclass.features import KINDS
from tests import products
from tests.support import ROOT, SAMPLE, load, write_raster

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMA = load(ROOT / "docs" / "config.schema.json")


def blocks(page):
    return re.findall(r"(?ms)^```(sh|yaml|python)\n(.*?)^```", page.read_text("utf-8"))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A checkout's data, and stand-ins made from the sample for the user's own files."""
    monkeypatch.chdir(tmp_path)
    for name in "sample_scenes", "configs":
        shutil.copytree(ROOT / name, name)
    for name in "may", "sep":
        shutil.copy(SAMPLE / "raleigh.tif", f"{name}.tif")
    for role in "train", "test":
        geopandas.read_file(SAMPLE / f"raleigh_{role}.gpkg").query(
            "label != 'agriculture'"
        ).to_file(f"{role}.gpkg")
    Path("tiles").mkdir()
    with rasterio.open("may.tif") as file:
        values, place = file.read(), {"crs": file.crs, "transform": file.transform}
        for n, rows in enumerate([(0, 250), (200, 443)]):
            window = rows, (0, file.width)
            write_raster(
                f"tiles/{n}.tif",
                file.read(window=window),
                file.descriptions,
                crs=file.crs,
                transform=file.window_transform(window),
                nodata=0,
            )
    write_raster(
        "dem.tif",
        np.random.default_rng(0).uniform(80, 120, values.shape[1:]).astype("float32"),
        **place,
    )
    counts = np.where(values > 0, values.astype("uint16") * 60 + 5000, 0)[[0, *range(6)]]
    products.landsat(
        tmp_path / "LC08_product", counts, np.full(values.shape[1:], products.CLEAR), **place
    )
    yield
    METHODS.pop("nearest_median", None)


def label_points(path):
    """Stands in for the analyst, by agreeing with the map."""
    points = geopandas.read_file(path)
    points.assign(label=points["stratum"].astype(str)).to_file(path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, desk, command):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = str(spare.getsockname()[1])
    with contextlib.ExitStack() as servers:
        for kind, text in blocks(page):
            text = text.replace("8786", port)
            if name := re.match(r"# (\w+\.(yaml|py))\n", text):
                Path(name[1]).write_text(text)
            if kind == "yaml":
                jsonschema.validate(YAML(typ="safe").load(text), SCHEMA)
                if f"run {name[1]}" not in page.read_text("utf-8"):
                    landclass.run(name[1])
            elif kind == "python" and not name:
                exec(text, {"__name__": __name__.replace("test_docs", "support")})
            for program, *arguments in (
                shlex.split(line, comments=True) for line in text.splitlines() if kind == "sh"
            ):
                if program == "landclass":
                    outcome = command(*arguments)
                    assert outcome.status == 0, outcome.err
                    if arguments[0] == "sample":
                        label_points(arguments[arguments.index("-o") + 1])
                elif program == "dask":
                    server = subprocess.Popen(
                        [sys.executable, "-m", program, *arguments],
                        stderr=subprocess.DEVNULL,
                    )
                    servers.callback(server.wait)
                    servers.callback(server.terminate)
                elif program == "python":
                    subprocess.run([sys.executable, ROOT / arguments[0]], check=True)
                elif program == "make":  # these run in .ci/run, or take too long for it
                    assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text("utf-8")
                else:
                    assert [program, *arguments] == ["pip", "install", "."]  # so does this


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            assert anchor in [
                re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
                for title in re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            ]


def test_the_reference_names_every_key():
    words = set(
        re.findall(
            r"\w+",
            " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/config.md").read_text("utf-8"))),
        )
    )
    kinds = {**METHODS, **BUILT_IN, **KINDS}
    keys = {
        key for part in (SCHEMA, *SCHEMA["$defs"].values()) for key in part.get("properties", ())
    }
    assert {
        *kinds,
        *keys,
        *(field.name for kind in kinds.values() for field in dataclasses.fields(kind)),
    } - words == {"color"}


@pytest.mark.parametrize("name", [entry.callback.__name__ for entry in cli.app.registered_commands])
def test_each_command_has_an_example(name, command):
    assert f"Example:\n    landclass {name} " in command(name, "--help").out
    assert f"\nlandclass {name}" in (ROOT / "docs/commands.md").read_text("utf-8")
