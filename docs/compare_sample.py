"""Test both maps of the sample on the same independent points, and draw them side by side.

Run configs/raleigh.yaml and configs/raleigh_auto.yaml first. The picture goes to out/sample.png,
or to the path given: `python docs/compare_sample.py docs/sample.png` renews the README's.
"""

import sys

import geopandas
import numpy as np
import rasterio
from matplotlib.figure import Figure
from rasterio.features import rasterize
from scipy.ndimage import maximum_filter

import landclass

MAPS = {
    "maximum_likelihood": "out/raleigh/classes.tif",
    "auto": "out/raleigh_auto/classes.tif",
}


def independent_points() -> geopandas.GeoDataFrame:
    """Read the mapped points that lie beyond the reach of `auto` from every training pixel."""
    model = landclass.load_model("out/raleigh_auto/model.json")
    halo = max(feature.halo for feature in model.recipe.features)
    reach = halo + model.predictor.spatial.window_reach
    with rasterio.open(MAPS["auto"]) as file:
        mapped, transform, crs = file.read_masks(1) > 0, file.transform, file.crs
    polygons, points = (
        geopandas.read_file(f"sample_scenes/raleigh_{name}.gpkg")
        .query("label != 'agriculture'")
        .to_crs(crs)
        for name in ("train", "points")
    )
    trained = mapped & (rasterize(polygons.geometry, mapped.shape, transform=transform) > 0)
    usable = mapped & ~maximum_filter(trained, 2 * reach + 1)
    rows, columns = rasterio.transform.rowcol(transform, points.geometry.x, points.geometry.y)
    usable_cells = set(zip(*np.nonzero(usable)))
    return points[[cell in usable_cells for cell in zip(rows, columns)]]


def main(picture: str = "out/sample.png") -> None:
    """Print each map's accuracy, and save the picture."""
    points = independent_points()
    print(f"Overall accuracy on the same {len(points)} independent points:")
    figure = Figure(figsize=(12, 5.2), layout="constrained")
    for axes, (method, path) in zip(figure.subplots(1, 2), MAPS.items()):
        overall = landclass.assess(path, points, "label").overall
        print(f"  {method:<20}{overall:.1%}")
        title = f"{method}: {overall:.1%}"
        landclass.plot(path, ax=axes, title=title)
    figure.axes[0].get_legend().remove()  # both maps have the same colours
    figure.savefig(picture, dpi=130)
    print(f"The two maps are in {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
