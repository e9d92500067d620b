"""Against a server on loopback that serves ranges, and fails when told to."""

import logging
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import rasterio
from rasterio.session import DummySession

import landclass
from tests import products
from tests.support import read, refused, stripes, write_raster

SECRET = "?sig=TOPSECRET"
# In a process of its own, since GDAL holds the interpreter's lock while it opens a file.
SERVER = """
import http.server, pathlib, re, sys
folder, seen = pathlib.Path(sys.argv[1]), set()

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        name = name.removeprefix("bucket/")
        has_header = self.headers.get("X-Token") == "TOPSECRET"
        has_key = "Credential=DUMMYKEY/" in self.headers.get("Authorization", "")
        if not (query == "sig=TOPSECRET" or has_header or has_key):
            return self.send_error(403)
        if not (folder / name).is_file():
            return self.send_error(404)
        content, fault = (folder / name).read_bytes(), (folder / "fault").read_text()
        asked = re.match(r"bytes=(\\d+)-(\\d+)", self.headers.get("Range", ""))
        start, end = (int(asked[1]), int(asked[2]) + 1) if asked else (0, len(content))
        end = min(end, len(content))
        first = name not in seen and (start or name.endswith("json"))
        if first:
            seen.add(name)
        if (fault == "busy" and first) or (fault == "broken" and start and name == "red.tif"):
            return self.send_error(503)
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", end - start)
        self.send_header("Accept-Ranges", "bytes")
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(content)}")
        self.end_headers()
        if self.command == "GET":
            end = (start + end) // 2 if fault == "cut" and first else end
            self.wfile.write(content[start:end])
    do_HEAD = do_GET

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def server(project, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("CPL_AWS_AUTODETECT_EC2", "NO")
    folder = project.folder / "served"
    folder.mkdir()
    (folder / "fault").write_text("")
    with subprocess.Popen(
        [sys.executable, "-c", SERVER, folder], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        url = f"http://me:PASSWORD@127.0.0.1:{int(process.stdout.readline())}/"
        project.values, project.planted = stripes(height=1200)
        products.stac_item(folder, project.values + 1000, suffix=SECRET)
        yield url, folder / "fault"
        process.kill()


@pytest.mark.parametrize("fault", ["", "busy", "cut"])
def test_an_item_is_mapped_through_passing_faults_and_no_secret_shows(
    project, server, command, caplog, fault
):
    url, switch = server
    switch.write_text(fault)
    caplog.set_level(logging.DEBUG, "rasterio")
    outcome = command(
        "run", project.config(scenes={"name": "scene", "path": f"{url}item.json{SECRET}"})
    )
    assert outcome.status == 0, outcome.err
    assert (read(project.out / "classes.tif") == project.planted + 1).all()
    written = "".join(
        path.read_text("latin-1") for path in project.out.parent.rglob("*") if path.is_file()
    )
    assert "127.0.0.1" in written
    assert not re.search("TOPSECRET|PASSWORD", written + outcome.out + outcome.err + caplog.text)


def test_a_failed_read_is_an_error_and_never_nodata(project, server):
    url, switch = server
    assert np.array_equal(
        landclass.open_scene(f"{url}blue.tif{SECRET}")[0], project.values[0] + 1000
    )
    switch.write_text("broken")
    with refused("red.tif", "connection") as error:
        landclass.open_scene(f"{url}red.tif{SECRET}").load()
    assert not re.search("TOPSECRET|PASSWORD", str(error.value))
    with refused("green.tif", "signature"):
        landclass.open_scene(f"{url}green.tif?sig=wrong")


@pytest.fixture
def private(project, server):
    """The address of a folder whose item has unsigned links, and so needs a header or a key."""
    url, switch = server
    products.stac_item(switch.parent, project.values + 1000)
    return url.replace("me:PASSWORD@", "")


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_the_users_header_reaches_the_item_and_every_worker_but_no_output(
    project, private, scheduler
):
    with refused("item.json", "403"):
        landclass.open_scene(f"{private}item.json")
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: TOPSECRET"):
        scene = {"name": "scene", "path": f"{private}item.json"}
        found = project.run(scenes=scene, compute={"scheduler": scheduler, "workers": 1})
    assert (found == project.planted + 1).all()
    for path in project.out.parent.rglob("*.*"):
        assert b"TOPSECRET" not in path.read_bytes()


class DummyKeys(DummySession):
    def get_credential_options(self):
        return {"AWS_ACCESS_KEY_ID": "DUMMYKEY", "AWS_SECRET_ACCESS_KEY": "dummy"}


def test_an_item_in_a_bucket_is_computed_after_its_env_has_ended(project, private, monkeypatch):
    monkeypatch.setenv("AWS_S3_ENDPOINT", private.removeprefix("http://").rstrip("/"))
    monkeypatch.setenv("AWS_HTTPS", "NO")
    monkeypatch.setenv("AWS_VIRTUAL_HOSTING", "FALSE")
    # Keys that the server refuses: the Env's must win, and none is ever looked up.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "OTHERKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    with rasterio.Env(session=DummyKeys()):
        scene = landclass.open_scene("s3://bucket/item.json")
    np.testing.assert_allclose(scene, project.values / 1e4, atol=1e-6)


def test_a_sidecar_on_a_server_is_honoured(project, private):
    write_raster(project.folder / "served/plain.tif", project.values[:1, :8])
    (project.folder / "served/plain.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><Description>nir</Description></PAMRasterBand>'
        "</PAMDataset>"
    )
    with rasterio.Env(GDAL_HTTP_HEADERS="X-Token: TOPSECRET"):
        assert landclass.open_scene(f"{private}plain.tif").band.values.tolist() == ["nir"]
