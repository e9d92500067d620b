"""Areas by zone on a synthetic map, beside exactextract."""

import sys
from pathlib import Path

import geopandas
import numpy as np
import pandas
import rasterio
import shapely

import landclass
from benchmarks.scenes import CRS, DATA, TILED, TRANSFORM
from benchmarks.timing import COMMAND, heading, in_turn, process, row

CLASSES, PARCEL_PIXELS, VERTICES = 10, 30, 40
# One pass gives all classes.
_EXACTEXTRACT = """
import sys
import geopandas
from exactextract import exact_extract
table = exact_extract(
    sys.argv[1], geopandas.read_file(sys.argv[2]), ["unique", "frac", "count"],
    include_cols=["name"], output="pandas", strategy=sys.argv[4],
)
table = table.explode(["unique", "frac"])
table["hectares"] = table["frac"] * table["count"] / 100
table.to_csv(sys.argv[3])
"""


def _inputs(side: int, zones: int) -> tuple[Path, Path]:
    """Make a map of parcels with 5% of stray pixels, and Voronoi zones that tile it."""
    folder = DATA / f"areas-{side}-{zones}"
    map_path, zones_path = folder / "map.tif", folder / "zones.gpkg"
    if zones_path.exists():
        return map_path, zones_path
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    parcel = np.arange(side) // PARCEL_PIXELS
    parcels = random.integers(1, CLASSES + 1, (parcel[-1] + 1,) * 2, np.uint8)
    codes = parcels[parcel][:, parcel]
    strays = random.integers(0, codes.size, codes.size // 20)
    codes.flat[strays] = random.integers(1, CLASSES + 1, len(strays))
    profile = {"crs": CRS, "transform": TRANSFORM, "nodata": 0, "compress": "deflate", **TILED}
    with rasterio.open(map_path, "w", "GTiff", side, side, 1, dtype="uint8", **profile) as file:
        file.write(codes, 1)
        ground = shapely.box(*file.bounds)
    seeds = shapely.multipoints(random.uniform(ground.bounds[:2], ground.bounds[2:], (zones, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=ground))
    cells = shapely.intersection(cells, ground)
    cells = shapely.segmentize(cells, shapely.length(cells) / VERTICES)
    geopandas.GeoDataFrame({"name": range(zones)}, geometry=cells, crs=CRS).to_file(zones_path)
    return map_path, zones_path


def zone_areas(side: int = 10980, zones: int = 10_000) -> None:
    """`areas` against exactextract, on a tile-sized map with 10,000 zones."""
    map_path, zones_path = _inputs(side, zones)
    ours, theirs = map_path.with_name("ours.csv"), map_path.with_name("theirs.csv")
    command = [COMMAND, "areas", map_path, "-o", ours, "--zones", zones_path, "--by", "name"]
    (cost,) = in_turn(command, rounds=1)
    peer = [sys.executable, "-c", _EXACTEXTRACT, map_path, zones_path, theirs]
    heading(f"{zones:,} zones, {side}² pixels", "Cost", "Times as long")
    row(f"landclass {landclass.__version__}", cost, 1)
    for strategy in "feature-sequential", "raster-sequential":
        their_cost = process(*peer, strategy)
        row(f"exactextract, {strategy}", their_cost, f"{their_cost.seconds / cost.seconds:.1f}")

    # exactextract splits the pixels on an edge, where we go by their centres.
    found = pandas.read_csv(ours).groupby(["zone", "code"])["hectares"].sum()
    expected = pandas.read_csv(theirs).groupby(["name", "unique"])["hectares"].sum()
    gap = found.sub(expected.rename_axis(["zone", "code"]), fill_value=0).abs().sum()
    print(f"\nThe tables differ by {gap / expected.sum():.2%} of the area.")


BENCHMARKS = [zone_areas]
