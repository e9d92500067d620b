"""What a scene's results depend on: its settings, its legend and every file that is read."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from landclass._util.json_values import to_json, without_secrets
from landclass._util.paths import is_local, is_remote
from landclass.config.schema import Config, SceneConfig
from landclass.config.sources import DateConfig, RasterConfig
from landclass.corrections.base import Correction
from landclass.errors import concerning, redact
from landclass.estimators import Estimator
from landclass.legend import Legend
from landclass.models.model import Model
from landclass.scenes.dependencies import asset_files, product_files, raster_files, untraceable
from landclass.scenes.downloads.items import ItemInMemory
from landclass.truth.reading import source_files, source_name
from landclass.workflow.record import digest, fingerprint
lazy from landclass.corrections.hooks import Hook
lazy from landclass.maps.arrays import sources_of
lazy from landclass.opening.series_listing import expanded, files_matching

# An option of a hook may happen to name a folder as large as a disk.
_MOST_ENTRIES_IN_A_FOLDER = 10_000


class _Remembered(dict[Any, Any]):
    """A function with its earlier results. Unlike `functools.cache`, it takes them to a worker."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        if arguments not in self:
            self[arguments] = self._function(*arguments)
        return self[arguments]


class FileCache:
    """Remembers what was found out about files, so that a batch examines each of them once.

    It serves one run only, since files change between runs.
    """

    def __init__(self) -> None:
        self.product_files = _Remembered(product_files)
        self.raster_files = _Remembered(raster_files)
        self.fingerprint = _Remembered(fingerprint)
        self._folder_files = _Remembered(_folder_files)
        self._source_files = _Remembered(source_files)
        self._results: frozenset[str] | None = None
        #: The files of the truth and the saved models, once `note_labels` has run.
        self.label_files: set[str] = set()

    def note_labels(self, config: Config, before_reading: bool) -> None:
        """Take the fingerprints of a config's truth and models, both before and after reading them.

        Labels that are saved just after we read them must not pass for the ones that we read. And
        reading a GML file gives it a new companion, so only the later list of files is kept.
        """
        truths = [truth for entry in config.scenes for truth in (entry.training, entry.test)]
        paths = {id(truth.path): truth.path for truth in truths if truth}
        files = {entry.model for entry in config.scenes if entry.model}
        for path in paths.values():
            files.update(source_files(path) if before_reading else self.source_files(path))
        for file in files:
            self.fingerprint(file)
        self.label_files = set(map(redact, files))

    def folder_files(self, folder: str, config: Config) -> list[str]:
        """List a folder's files, except for the results of this very config."""
        if self._results is None:
            self._results = _result_paths(config)
        return list(self._folder_files(folder, self._results))

    def source_files(self, source: Any) -> Iterable[str]:
        """List the files of labels or polygons, which may also be given as a GeoDataFrame."""
        if isinstance(source, str):
            return self._source_files(source)
        if isinstance(source, list):
            return self._source_files(tuple(source))
        return [untraceable(source_name(source))]


def input_files(
    entry: SceneConfig, config: Config, model: Model | None, known: FileCache | None = None
) -> list[str]:
    """List every file that a scene's results depend on, without reading any pixel.

    Parameters
    ----------
    entry, config
        The scene, and the config that it belongs to.
    model
        The saved model that the scene names, if it names one.
    known
        What was found for other scenes of the same run.

    Returns
    -------
    list of str
        Sorted paths. An input that is not on disk, such as a URL or a Python object, is listed
        under a name that is no file.
    """
    known = known or FileCache()
    files: list[str] = []
    members = entry.members()
    if entry.array is not None:
        files += sources_of(entry.array)
    for source in members.values() or [entry]:
        files += _raster_source_files(source, members, known)
    if entry.series and entry.series.array is not None:
        files.append(untraceable("the series' array"))
    for scene in _series_scenes(entry):
        files += _series_files(scene, known)
    for truth in (entry.training, entry.test):
        if truth:
            files += known.source_files(truth.path)
    if entry.objects and entry.objects.parcels:
        files += known.source_files(entry.objects.parcels.path)
    for raster in (entry.test.strata if entry.test else None, config.output.like):
        if raster:
            files += known.raster_files(raster)
    if entry.model:
        files.append(entry.model)
    corrections = corrections_of(entry, model)
    for correction in corrections:
        files += _correction_files(correction, known)
    classifier = model.classifier if model else entry.classifier
    # One beside a saved model is there to permit the model's own.
    estimator = entry.classifier if isinstance(entry.classifier, Estimator) else classifier
    if isinstance(estimator, Estimator):
        files += estimator.files()
    features = model.recipe.features if model else entry.features or ()
    for step in filter(None, (classifier, *features, *corrections)):
        if is_users_own(step):
            files.append(untraceable(type(step).__name__))
    return sorted(set(_with_folders_opened(files, config, known)))


def scene_identity(
    entry: SceneConfig,
    config: Config,
    legend: Legend,
    model: Model | None,
    known: FileCache | None = None,
) -> dict[str, Any]:
    """Describe what a scene's results depend on, short of the version and of a pool's other scenes.

    The parameters are those of `input_files`, and the legend of the whole batch.

    Returns
    -------
    dict
        The `config`, the `legend`, the fingerprints of the `inputs` by path (None where there can
        be none), and `hooks`, which holds digests of the code that this process loaded.
    """
    known = known or FileCache()
    settings = config_record(entry, config)
    del settings["compute"], settings["output"]["directory"], settings["output"]["mosaic"]
    files = input_files(entry, config, model, known)
    hooks = [step for step in corrections_of(entry, model) if isinstance(step, Hook)]
    return {
        "config": settings,
        "legend": legend.to_dict(),
        "inputs": {redact(path): _fingerprint(path, known) for path in files},
        "hooks": [function.digest() for hook in hooks for function in hook.functions],
    }


def is_users_own(step: Any) -> bool:
    """Tell whether a classifier, a feature or a correction is of a class that is not ours."""
    return not type(step).__module__.startswith("landclass.")


def config_record(entry: SceneConfig, config: Config) -> dict[str, Any]:
    """Return a config of this one scene, as JSON and without passwords or signatures."""
    options: Any = {"exclude_none": True, "by_alias": True}
    shared = config.model_dump(include={"classes", "output", "compute"}, **options)
    return dict(to_json(without_secrets({"scenes": [entry.model_dump(**options)], **shared})))


def _fingerprint(path: str, known: FileCache) -> dict[str, Any] | None:
    """An item of a series goes by its JSON, since a catalogue gives new pixels a new item."""
    if not isinstance(path, ItemInMemory):
        return known.fingerprint(path)
    content = {key: path.item.get(key) for key in ("id", "properties", "assets")}
    return {"item_sha256": digest(to_json(without_secrets(content)))}


def _series_scenes(entry: SceneConfig) -> list[DateConfig]:
    """List the scenes of a series, even those outside its `dates`."""
    if entry.series is None or entry.series.array is not None:
        return []
    if entry.series.found:
        return [DateConfig(path=item) for item in entry.series.found.items]
    with concerning("series"):
        return expanded(entry.series.scenes or ())


def _series_files(scene: DateConfig, known: FileCache) -> Iterator[str]:
    item = scene.path
    if not isinstance(item, ItemInMemory):
        yield from _raster_source_files(scene, (), known)
        return
    yield from _raster_source_files(scene.model_copy(update={"path": None}), (), known)
    yield item
    if item.origin and is_local(item.origin):
        yield item.origin
    yield from (path for path in asset_files(item) if not is_remote(path))


def _raster_source_files(
    source: RasterConfig, members: Iterable[str], known: FileCache
) -> Iterator[str]:
    """Yield the files of a scene, or of one of the `members` of a stack."""
    if source.path:
        yield from known.product_files(source.path)
    for path in (source.files or {}).values():
        yield from known.raster_files(path)
    for mask in source.mask:
        if mask.path:
            for path in files_matching(mask.path):  # in a series, a file for each date
                yield from known.product_files(path)
        if mask.polygons:
            yield from known.source_files(mask.polygons)
    if source.aoi:
        yield from known.source_files(source.aoi.path)
    if source.gcps and source.gcps.path:
        yield source.gcps.path
    if source.register_to:
        target = source.register_to.to
        if os.path.exists(target) or os.path.basename(target) not in members:
            yield from known.product_files(target)


def corrections_of(entry: SceneConfig, model: Model | None) -> list[Correction]:
    """List the corrections that may run. Those of the config replace a saved model's."""
    members = entry.members()
    dates = (entry.series.scenes if entry.series else None) or ()
    steps = [step for own in (*members.values(), *dates) for step in own.corrections or ()]
    if entry.corrections is not None or model is None:
        return [*steps, *(entry.corrections or ())]
    for name, member in members.items():
        if member.corrections is None:
            steps += model.recipe.members.get(name, ())
    return [*steps, *model.recipe.corrections]


def _correction_files(correction: Correction, known: FileCache) -> Iterator[str]:
    if not isinstance(correction, Hook):
        for path in correction.files():
            yield from known.product_files(path)
        return
    yield from correction.files()
    for function in correction.functions:
        for path in function.data_files():
            if os.path.isfile(path):  # it may be a VRT or a shapefile
                yield from known.source_files(path)


def _with_folders_opened(paths: Iterable[str], config: Config, known: FileCache) -> Iterator[str]:
    """Put each folder's files in its place."""
    for path in paths:
        if os.path.isdir(path):
            yield from known.folder_files(path, config)
        else:
            yield path


def _result_paths(config: Config) -> frozenset[str]:
    directory = os.path.realpath(config.output.directory)
    names = [scene.name for scene in config.scenes] + ["mosaic", "summary.csv", "index.html"]
    if config.change:
        names.append("change")
    if config.zones:
        names.append("areas")
    return frozenset(os.path.join(directory, name) for name in names)


def _folder_files(top: str, results: frozenset[str]) -> list[str]:
    files, entries = [], 0
    for folder, subfolders, names in os.walk(os.path.realpath(top), followlinks=True):
        entries += len(subfolders) + len(names)
        if entries > _MOST_ENTRIES_IN_A_FOLDER:
            return [untraceable(top)]
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".landclass", ".git", "__pycache__"))
            and os.path.join(folder, name) not in results
        ]
        files += [os.path.join(folder, name) for name in names]
    return [file for file in files if file not in results]
