"""The peers, tuned: ``python peers.py PEER TRAIN.gpkg MAP.tif RASTER...``.

Two threads with their own file handles, strips of 512 rows, float64 batches of 16,384 valid
pixels, and BLAS on one thread. They train and write a plain GeoTIFF, with no checks, no
assessment and no overviews.
"""

import logging
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import rasterio
from rasterio.features import geometry_mask, geometry_window
from threadpoolctl import threadpool_limits

BATCH = 16_384
warnings.simplefilter("ignore")
logging.disable()


def spectral_python(X, y):
    import spectral

    spectral.settings.show_progress = False
    model = spectral.GaussianClassifier(spectral.create_training_classes(X[:, None], y[:, None]))
    return lambda pixels: model.classify_image(pixels[:, None])[:, 0]


def scikit_learn(X, y):
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    classes = len(np.unique(y))
    return (
        QuadraticDiscriminantAnalysis(priors=np.full(classes, 1 / classes), tol=0).fit(X, y).predict
    )


def forest(X, y):
    from sklearn.ensemble import RandomForestClassifier

    return (
        RandomForestClassifier(100, random_state=0, n_jobs=2).fit(X, y).set_params(n_jobs=1).predict
    )


def main(peer, truth, target, *paths):
    local, lock = threading.local(), threading.Lock()

    def read(window):
        if not hasattr(local, "files"):
            local.files = [rasterio.open(path, sharing=False) for path in paths]
        parts = [file.read(window=window) for file in local.files]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    first = rasterio.open(paths[0])

    def sample(shape):
        window = geometry_window(first, [shape])
        values = read(window)
        inside = geometry_mask(
            [shape], values.shape[1:], first.window_transform(window), invert=True
        )
        return values[:, inside & (values != first.nodata).all(axis=0)].T.astype(float)

    def classify(top):
        window = (top, min(top + 512, first.height)), (0, first.width)
        values = read(window)
        pixels = values.reshape(len(values), -1)
        labels = np.zeros(pixels.shape[1], "uint8")
        for start in range(0, len(labels), BATCH):
            batch = pixels[:, start : start + BATCH]
            valid = (batch != first.nodata).all(axis=0)
            if valid.any():
                chosen = batch if valid.all() else batch[:, valid]
                labels[start : start + BATCH][valid] = predict(
                    np.ascontiguousarray(chosen.T, float)
                )
        with lock:
            out.write(labels.reshape(1, *values.shape[1:]), window=window)

    polygons = geopandas.read_file(truth)
    place = {key: first.profile[key] for key in ("width", "height", "crs", "transform")}
    with ThreadPoolExecutor(2) as pool:
        samples = list(pool.map(sample, polygons.geometry))
        labels = polygons["label"].to_numpy().repeat([len(part) for part in samples])
        predict = globals()[peer](np.vstack(samples), labels)
        with (
            threadpool_limits(1),
            rasterio.open(
                target, "w", count=1, dtype="uint8", nodata=0, tiled=True, **place
            ) as out,
        ):
            list(pool.map(classify, range(0, first.height, 512)))


if __name__ == "__main__":
    main(*sys.argv[1:])
