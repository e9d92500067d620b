"""How accurate the defaults are on real series. Every map is made by `landclass.run`."""

import re
import tempfile
import warnings
from pathlib import Path

import geopandas
import numpy as np
import pandas
import rasterio
import shapely
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedGroupKFold

import landclass
from benchmarks.real_sets import SHARED, _patches, split
from tests.support import CRS, point, read, write_raster

#: The splits that are reported. The defaults were chosen on seeds from 101 up.
SEEDS = range(3)
_TABLE_WIDTH = 40


def _run(folder: Path, scenes: list[dict], **keys) -> None:
    output = {"directory": str(folder / "out"), "report": False}
    with warnings.catch_warnings(action="ignore"):
        landclass.run({"scenes": scenes, "classifier": "auto", "output": output, **keys})


def _mapped(folder: Path, scene: str) -> np.ndarray:
    """Read a map as (y, x) class names, which are empty where it has none."""
    with rasterio.open(folder / "out" / scene / "classes.tif") as file:
        codes = file.read(1)
    names = np.full(256, "", object)
    for item in landclass.load_model(folder / "out" / scene / "model.json").legend:
        names[item.code] = item.name
    return names[codes]


def _training(folder: Path, frame: geopandas.GeoDataFrame) -> dict:
    frame.to_file(folder / "train.gpkg")
    return {"path": str(folder / "train.gpkg"), "field": "label"}


def table_accuracy(path: Path, seed: int) -> tuple[float, float]:
    """Give the accuracy of the defaults and of a forest on one table, in five folds by place.

    The rows become the pixels of one raster a date, in random order, so that neighbours tell
    nothing. All rows take the first row's dates.
    """
    table = pandas.read_csv(path).sample(frac=1, random_state=seed, ignore_index=True)
    columns = [name for name in table if re.search(r"_t\d+$", name)]
    bands = list(dict.fromkeys(name.rsplit("_", 1)[0] for name in columns))
    raw, labels = table[columns].to_numpy(np.float32), table["label"].to_numpy(str)
    places = table.groupby(["longitude", "latitude"]).ngroup()
    padded = np.pad(raw, ((0, -len(raw) % _TABLE_WIDTH), (0, 0)), constant_values=np.nan)
    cube = padded.T.reshape(len(bands), -1, len(padded) // _TABLE_WIDTH, _TABLE_WIDTH)
    points = geopandas.GeoDataFrame(
        {"label": labels},
        geometry=[point(*divmod(at, _TABLE_WIDTH)) for at in table.index],
        crs=CRS,
    )
    ours, forest = np.empty_like(labels), np.empty_like(labels)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for at, day in enumerate(table["dates"][0].split()):
            write_raster(folder / f"{day}.tif", cube[:, at], bands, nodata=np.nan)
        folds = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        for trained, tested in folds.split(raw, labels, places):
            scenes = [{"name": "table", "series": str(folder / "*.tif")}]
            _run(folder, scenes, training=_training(folder, points.iloc[trained]))
            ours[tested] = _mapped(folder, "table").ravel()[tested]
            peer = RandomForestClassifier(100, random_state=0).fit(raw[trained], labels[trained])
            forest[tested] = peer.predict(raw[tested])
    return np.mean(ours == labels), np.mean(forest == labels)


def mato_grosso_accuracy(seed: int) -> float:
    """Train one model on a tenth of each class's samples, of all years, and test on the rest."""
    data = SHARED / "matogrosso_modis"
    with rasterio.open(next(data.glob("series/*.tif"))) as file:
        truth = geopandas.read_file(data / "truth.gpkg").to_crs(file.crs)
        places = shapely.get_coordinates(truth.geometry).T
        rows, columns = map(np.array, rasterio.transform.rowcol(file.transform, *places))
    truth["year"] = truth["start_date"].str[:4].astype(int)
    trained = truth.groupby("label").sample(frac=0.1, random_state=seed)
    mapped = np.empty(len(truth), object)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        training = _training(folder, trained) | {"scope": "batch"}
        scenes = [
            {
                "name": f"y{year}",
                "series": str(data / "series/*.tif"),
                "dates": [f"{year}-09-01", f"{year + 1}-08-31"],
                "training": training | {"where": f"year = {year}"},
            }
            for year in sorted(set(truth["year"]))
        ]
        _run(folder, scenes)
        for year, own in truth.groupby("year").groups.items():
            mapped[own] = _mapped(folder, f"y{year}")[rows[own], columns[own]]
    return np.mean((mapped == truth["label"]).drop(trained.index))


def slovenia_scores(seed: int) -> tuple[float, float, float, float]:
    """Train on half the blocks, and test on the others.

    Returns the share of pixels that the series maps, its macro F1, and that of the best clear date
    in the series' own band and in all 13 bands. The best dates are picked on the test pixels.
    """
    data = SHARED / "slovenia_s2_series"
    dates = sorted(data.glob("series/*.tif"))
    clear = [path for path in dates if not read(path, 2).any()]
    days = {path.stem[3:13] for path in clear}
    full = [path for path in sorted(data.glob("scenes13/*.tif")) if path.stem[-10:] in days]
    blocks = _patches(data / "labels.tif", 25).query("label != 'class 1'")  # it has 11 pixels
    trained, rows, columns, labels = split(landclass.open_scene(full[0]), blocks, seed)

    def score(mapped: np.ndarray) -> float:
        found = mapped[rows, columns].astype(str)
        return f1_score(labels, found, labels=np.unique(labels), average="macro")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        training = _training(folder, trained)

        def mapped(scene: dict, **keys) -> np.ndarray:
            _run(folder, [{"name": "map", **scene}], training=training, **keys)
            return _mapped(folder, "map")

        series = mapped({"series": str(data / "series/*.tif")}, mask={"band": "CLM", "drop": [1]})
        one_band = max(score(mapped({"path": str(path)}, features=["NDVI"])) for path in clear)
        all_bands = max(score(mapped({"path": str(path)})) for path in full)
    return np.mean(series != ""), score(series), one_band, all_bands


def series_tables() -> None:
    """The defaults against a forest of 100 trees on five tables of series, in folds by place."""
    found = []
    for path in sorted(SHARED.glob("sits_tables/*.csv")):
        found.append(table_accuracy(path, SEEDS[0]))
        print(f"{path.stem}: defaults {found[-1][0]:.1%}, forest {found[-1][1]:.1%}", flush=True)
    print("mean: defaults {:.2%}, forest {:.2%}".format(*np.mean(found, axis=0)))


def series_years() -> None:
    """Six crop years of MODIS in Mato Grosso, from a tenth of the samples. Published: 95.8%."""
    found = [mato_grosso_accuracy(seed) for seed in SEEDS]
    print(f"{np.mean(found):.1%}, from {min(found):.1%} to {max(found):.1%}")


def series_clouds() -> None:
    """The cloudy Slovenian series against its best clear date, in macro F1."""
    for seed in SEEDS[:2]:
        print(
            "{:.1%} mapped; series {:.3f}, best date {:.3f}, best date of 13 bands {:.3f}".format(
                *slovenia_scores(seed)
            ),
            flush=True,
        )


BENCHMARKS = (series_tables, series_years, series_clouds) if SHARED.exists() else ()
