import numpy as np
import pyproj
import pytest
from affine import Affine

from landclass.geometry.control import ControlFit
from landclass.geometry.points import read_points
from landclass.grid import Grid
from tests.support import refused

GRID = Grid((400, 400), Affine.identity(), None)
PIXELS = np.array([(20, 20), (250, 20), (20, 300), (250, 300)])
GROUND = PIXELS * (30, -30) + (500_000, 5_000_000)


def envi_file(folder, projection, metres=1, start=(1, 1), first_line=""):
    text = (
        f"{first_line}\n; ENVI Image to Map GCP File\n; projection info = {{{projection}}}\n"
        "; warp file: C:\\élévation\\elevators\\ImageFile#2.dat\n; Map (x,y), Image (x,y)\n;\n"
    )
    for row in np.hstack([GROUND / metres, PIXELS + start]):
        text += " ".join(map(str, row)) + "\n"
    (folder / "p.pts").write_text(text, encoding="cp1252")
    return str(folder / "p.pts")


@pytest.mark.parametrize(("unit", "metres"), [("Meters", 1), ("Feet", 0.3048), ("Km", 1000)])
def test_envi_units_and_the_start_of_a_subset(tmp_path, unit, metres):
    path = envi_file(tmp_path, f"UTM, 33, North, WGS-84, units={unit}", metres, (101, 51))
    fit = ControlFit(read_points(path, GRID, {"x_start": "101", "y_start": "51"}), GRID.shape)
    assert fit.crs.to_epsg() == 32633
    assert np.allclose(fit.points.pixels, PIXELS)
    assert np.allclose(fit.points.ground, GROUND, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("epsg", "factor"), [(2264, 1), (32119, 0.3048)])
def test_envi_feet_follow_a_system_that_the_user_states(tmp_path, epsg, factor):
    projection = "State Plane (NAD 83), 3200, units=Feet"
    path = envi_file(tmp_path, projection, first_line=f"#CRS: EPSG:{epsg}")
    fit = ControlFit(read_points(path, GRID), GRID.shape)
    assert np.allclose(fit.points.ground, GROUND * factor, rtol=0, atol=1e-6)


@pytest.mark.parametrize("encoding", ["cp1252", "cp1251", "gbk", "shift_jis", "utf-8-sig"])
def test_qgis_points_in_any_code_page(tmp_path, encoding):
    wkt = pyproj.CRS(32633).to_wkt()
    assert "°" in wkt
    text = f"#CRS: {wkt}\r\nmapX,mapY,sourceX,sourceY,enable\r\n1,2,3,-4,1\r\n"
    (tmp_path / "p.points").write_bytes(text.encode(encoding))
    points = read_points(str(tmp_path / "p.points"), GRID)
    assert (points.crs.to_epsg(), points.pixels.tolist()) == (32633, [[3, 4]])


def test_names_in_a_code_page_are_not_garbled(tmp_path):
    (tmp_path / "p.csv").write_text("name,col,row,x,y\néglise,1,2,3,4\n", encoding="cp1252")
    with refused("line 2", "UTF-8"):
        read_points(str(tmp_path / "p.csv"), GRID)


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#VALUE!"])
def test_a_spreadsheet_error_is_no_comment(tmp_path, error):
    (tmp_path / "p.csv").write_text(f"x,y,col,row\n# checked\n{error},2,3,4\n1,2,3,4\n")
    with refused("line 3", error):
        read_points(str(tmp_path / "p.csv"), GRID)
