"""Seeded synthetic scenes: parcels with sensor-like noise, a nodata edge, and truth polygons."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

DATA = Path(os.environ.get("LANDCLASS_BENCHMARK_DATA", Path(__file__).parent / "data"))
CRS, TRANSFORM = "EPSG:32633", Affine(10, 0, 399_960, 0, -10, 5_400_000)
NAMES = ["blue", "green", "red", "nir", "swir1", "swir2"]
TILED = {"tiled": True, "blockxsize": 512, "blockysize": 512}
LAYOUTS = {"tiled": TILED, "striped": {}, "band": {**TILED, "interleave": "band"}, "files": TILED}
BANK = 1 << 16  # noise vectors a class, drawn from at random
GAIN = {"uint8": 1 / 25, "float32": 1e-4}


@dataclass(frozen=True)
class Synthetic:
    side: int = 10980
    bands: int = 10
    classes: int = 10
    dtype: str = "uint16"
    layout: str = "tiled"
    compress: str = "none"

    def __str__(self) -> str:
        packed = "" if self.compress == "none" else f", {self.compress}"
        return (
            f"{self.side}² x {self.bands} {self.dtype}, {self.classes} classes, "
            f"{self.layout}{packed}"
        )

    @property
    def folder(self) -> Path:
        return DATA / "-".join(map(str, asdict(self).values()))

    @property
    def names(self) -> list[str]:
        return [NAMES[n] if n < len(NAMES) else f"b{n + 1}" for n in range(self.bands)]

    @property
    def files(self) -> list[Path]:
        stems = self.names if self.layout == "files" else ["scene"]
        return [self.folder / f"{stem}.tif" for stem in stems]

    def config(self, name: str = "plain", scene: dict | None = None, **changes: object) -> Path:
        """Write a config for this scene, making the scene first if need be."""
        if not (self.folder / "test.gpkg").exists():
            self._generate()
        paths = [file.name for file in self.files]
        source = {"files": dict(zip(self.names, paths))} if len(paths) > 1 else {"path": paths[0]}
        content = {
            "scenes": [{"name": name, **(scene or source)}],
            "training": {"path": "train.gpkg", "field": "label"},
            "test": {"path": "test.gpkg", "field": "label"},
            **changes,
            "output": {"report": False, **changes.get("output", {})},
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps({key: value for key, value in content.items() if value}))
        return path

    def _generate(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(0)
        cuts = [
            np.unique(np.r_[0, rng.integers(24, 110, self.side).cumsum().clip(0, self.side)])
            for _ in "yx"
        ]
        owner = rng.integers(self.classes, size=(len(cuts[0]) - 1, len(cuts[1]) - 1))
        rows, columns = (np.arange(len(cut) - 1).repeat(np.diff(cut)) for cut in cuts)
        # Classes overlap, parcels of a class differ, and a class's noise has its own shape.
        spread = 1000 / self.bands**0.75
        tones = rng.normal(2500, spread, (self.classes, self.bands))[owner]
        tones = (tones + rng.normal(0, 30, tones.shape)).astype("float32")
        mixing = rng.normal(0, 70 / self.bands**0.5, (self.classes, self.bands, self.bands))
        noise = rng.standard_normal((BANK, self.bands), "float32") @ (
            mixing + 110 * np.eye(self.bands)
        ).astype("float32")
        noise = noise.reshape(-1, self.bands)

        profile = {"width": self.side, "height": self.side, "dtype": self.dtype, "nodata": 0}
        profile |= {"crs": CRS, "transform": TRANSFORM, "compress": self.compress, "num_threads": 2}
        profile |= {"photometric": "minisblack", "bigtiff": "if_safer", **LAYOUTS[self.layout]}
        count = self.bands // len(self.files)
        files = [rasterio.open(path, "w", "GTiff", count=count, **profile) for path in self.files]
        for top in range(0, self.side, 512):
            parcel_rows = rows[top : top + 512]
            values = np.empty((self.bands, len(parcel_rows), self.side), self.dtype)
            for y, parcel_row in enumerate(parcel_rows):
                drawn = owner[parcel_row][columns] * BANK + rng.integers(BANK, size=self.side)
                line = (noise[drawn] + tones[parcel_row][columns]).clip(25, 6375) * GAIN.get(
                    self.dtype, 1
                )
                line[: self._edge(top + y)] = 0
                values[:, y] = line.T
            for file, part in zip(files, np.split(values, len(files))):
                file.write(part, window=((top, top + len(parcel_rows)), (0, self.side)))
        for file, names in zip(files, np.split(np.array(self.names), len(files))):
            file.descriptions = names.tolist()
            file.close()
        self._write_truth(rng, cuts, owner)

    def _edge(self, row: int) -> int:
        """The width of the nodata wedge, which takes 5% of the scene."""
        return (self.side - row) // 10

    def _write_truth(self, rng: np.random.Generator, cuts: list, owner: np.ndarray) -> None:
        parcels = []
        for i, j in rng.permutation(np.argwhere(owner[:-1, :-1] >= 0)):
            if cuts[1][j] > self._edge(cuts[0][i]) and len(parcels) < 500:
                left, top = TRANSFORM.c + 10 * (cuts[1][j] + 2), TRANSFORM.f - 10 * (cuts[0][i] + 2)
                parcels.append((owner[i, j] + 1, shapely.box(left, top - 200, left + 200, top)))
        parcels.sort(key=lambda parcel: parcel[0])
        for name, chosen in ("train", parcels[::2]), ("test", parcels[1::2]):
            labels, shapes = zip(*chosen)
            geopandas.GeoDataFrame({"label": labels}, geometry=list(shapes), crs=CRS).to_file(
                self.folder / f"{name}.gpkg"
            )


TILE = Synthetic()
SMALL, LARGE = Synthetic(900, 7, 6, "int16", "striped"), Synthetic(7200, 7, 6, "int16", "band")
