"""The steps from a scene to its map and accuracy: open, prepare, fit, classify and assess.

Each takes values and returns a value with its notes. The command line, the runner of configs and
the Python interface all call these.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio.crs import CRS

from landclass._util.notes import Remark
from landclass.accuracy.assessment import Assessment
from landclass.assessment.independence import Trained, WithinReach
from landclass.assessment.strata import states_its_design
from landclass.assessment.testing import TestSet, assess_map, locate_test
from landclass.classifiers import Auto, MaximumLikelihood
from landclass.config.schema import GridConfig, Method, TestConfig
from landclass.engine.compute import Compute
from landclass.errors import InputError, NoPixels, plural
from landclass.features import Feature, FeatureScene, bind
from landclass.geometry.placement import Placement
from landclass.grid import Grid
from landclass.legend import Label, Legend, label_key
from landclass.maps.class_map import ClassMap
from landclass.maps.classifying import Classified, scores_among
from landclass.maps.delivery import output_grid
from landclass.models.learner import Learner
from landclass.models.model import Model
from landclass.models.predictor import require_able
from landclass.models.samples import Samples, locate_training, take_samples
from landclass.models.tidying import Tidier
from landclass.models.training import Training, make_learner, train
from landclass.opening.reading import WHOLE, Reading
from landclass.opening.sources import Recipe, complete, prepare_features
from landclass.scenes.scene import Scene
from landclass.series.scene import Series
from landclass.series.season import Season
from landclass.spatial import Spatial
from landclass.truth.pixels import LabelledPixels
from landclass.truth.reading import Truth
lazy from landclass.assessment.cross_validation import cross_validate
lazy from landclass.models.auto import with_context
lazy from landclass.objects.batch_parcels import parcels_for
lazy from landclass.objects.parcels import Parcels, read_parcels
lazy from landclass.truth.excerpts import Excerpt
lazy from landclass.truth.products import near_tests

NO_TEST_PIXEL = "No usable test pixel lies on this scene."
NO_OBJECTS_TO_LEARN = (
    "'decide: features' learns from the training data on the scene itself, and this scene has "
    "none. Give it 'training', or use 'decide: vote'."
)


@dataclass(frozen=True)
class Inputs:
    """What a scene may share with others, read once for all."""

    legend: Legend
    training: Truth | None = None
    test: Truth | None = None
    model: Model | None = None
    #: Whether other scenes have the same test data, which may then well miss this one.
    test_is_shared: bool = False
    #: Whether other scenes could lend training data to one that has none.
    in_batch: bool = False
    #: The test data of all scenes, to which a label raster gives way.
    held_out: Sequence[Truth] = ()


@dataclass(frozen=True)
class Opened:
    """A scene with all that can be checked without reading it through."""

    scene: Scene
    method: Method
    inputs: Inputs
    recipe: Recipe
    #: The grid on which its map is delivered, and the extra rasters that go with it.
    grid: Grid
    extras: Sequence[str]
    labelled: LabelledPixels | None
    test: TestSet | None
    #: Why shared test data has no pixel on this scene.
    test_missed: str | None
    parcels: Parcels | None = None
    #: Where `inputs.training` comes from, if it is only this scene's part of a batch's.
    excerpt: Excerpt | None = None

    @property
    def series(self) -> Series | None:
        """The scene, if it is a series."""
        return self.scene if isinstance(self.scene, Series) else None


@dataclass(frozen=True)
class Prepared:
    """A scene corrected and turned into features, which are still lazy."""

    opened: Opened
    features: FeatureScene

    @property
    def recipe(self) -> Recipe:
        """The recipe, with what its features took from the scene."""
        return replace(self.opened.recipe, features=self.features.asked)


@dataclass(frozen=True)
class Fitted:
    """The model for one scene, with the training behind it unless it was a saved one."""

    prepared: Prepared
    model: Model
    training: Training | None
    notes: Sequence[str]

    @property
    def reach(self) -> int:
        """How many pixels the windows of hooks, texture and smoothing reach."""
        return self.prepared.features.halo + self.model.predictor.spatial.window_reach


def recipe_for(
    method: Method,
    saved: Model | None,
    features: Sequence[Feature] = (),
    season: Season | None = None,
) -> Recipe:
    """Give the recipe that a scene is to be opened by. `features` and `season` are its pool's."""
    recipe = saved.recipe if saved else Recipe(features or method.features or ())
    if season:
        recipe = replace(recipe, readings={WHOLE: Reading(season=season)})
    if method.corrections is None:
        return recipe
    return replace(recipe, corrections=method.corrections, members={})


def check_scene(
    scene: Scene,
    recipe: Recipe,
    method: Method,
    inputs: Inputs,
    delivery: GridConfig,
    extras: Sequence[str] = (),
) -> Opened:
    """Hold a scene against its recipe, its method and its truth, before any long step."""
    if inputs.model:
        inputs = replace(inputs, model=inputs.model.permitted_by(method.classifier))
    saved = inputs.model
    classifier = saved.classifier if saved else method.classifier or MaximumLikelihood()
    spatial = method.spatial or (saved.predictor.spatial if saved else Spatial())
    require_able(classifier, spatial, scores_among(extras))
    Tidier.of(spatial, scene)  # refuses a sieve that these pixels cannot take
    recipe = complete(recipe, scene)
    if isinstance(classifier, Auto):
        asked = with_context(recipe.features, has_periods(scene))
        features = bind(asked, scene.bands, scene.info.spectral)
        recipe = replace(recipe, features=features)
    grid = output_grid(scene.placement, delivery)
    excerpt = None
    if inputs.training and inputs.in_batch and not inputs.training.is_raster:
        excerpt = Excerpt.of(inputs.training, scene.placement)
        inputs = replace(inputs, training=excerpt.truth)
    elif inputs.training:
        inputs = replace(inputs, training=inputs.training.placed_on(scene.placement))
    labelled = _locate_training(scene, method, inputs)
    if excerpt and labelled is not None:
        labelled = excerpt.with_rest_outside(labelled, inputs.legend.position)
    test, test_missed = None, None
    if inputs.test and method.test:
        try:
            test = _locate_test(inputs.test, method.test, inputs, Placement(grid))
        except NoPixels as error:
            if not inputs.test_is_shared:
                raise
            test_missed = str(error)
    if method.objects and method.objects.decide == "features" and labelled is None:
        raise InputError(NO_OBJECTS_TO_LEARN)
    parcels = _read_parcels(scene, method, inputs)
    return Opened(
        scene, method, inputs, recipe, grid, extras, labelled, test, test_missed, parcels, excerpt
    )


def _locate_test(truth: Truth, config: TestConfig, inputs: Inputs, placement: Placement) -> TestSet:
    # The points of a probability sample that lie off the map set the weights of those on it.
    is_sample = config.design or config.strata or states_its_design(truth)
    if is_sample or truth.is_raster or not inputs.test_is_shared:
        return locate_test(truth, config, inputs.legend, placement)
    excerpt = Excerpt.of(truth, placement)
    test = locate_test(excerpt.truth, config, inputs.legend, placement)
    keys = [label_key(item.name) for item in test.classes]

    def position(label: Label) -> int:
        mapped = inputs.legend.position(label)
        return keys.index(label_key(label), len(inputs.legend)) if mapped is None else mapped

    return replace(test, pixels=excerpt.with_rest_outside(test.pixels, position))


def _read_parcels(scene: Scene, method: Method, inputs: Inputs) -> Parcels | None:
    if not (method.objects and method.objects.parcels):
        return None
    field = method.training.field if method.training else None
    read = parcels_for if inputs.in_batch else read_parcels
    return read(method.objects.parcels, scene.placement, field)


def has_periods(scene: Scene) -> bool:
    """Tell whether a scene is a series of several periods, for which `auto` has its own blend."""
    return isinstance(scene, Series) and len(scene.starts) > 1


def _locate_training(scene: Scene, method: Method, inputs: Inputs) -> LabelledPixels | None:
    if not (inputs.training and method.training):
        return None
    try:
        return locate_training(inputs.training, inputs.legend, scene, method.training.erode)
    except NoPixels as error:
        if method.training.scope == "batch" and inputs.in_batch:
            return None
        hint = " To map it by other scenes' training data, set 'scope: batch'."
        raise InputError(f"{error}{hint if inputs.in_batch else ''}") from None


def prepare(opened: Opened, compute: Compute) -> Prepared:
    """Fit the scene's corrections, and set up its features."""
    return Prepared(opened, prepare_features(opened.scene, opened.recipe, compute))


def learner_for(prepared: Prepared, compute: Compute) -> Learner:
    """Gather what is to be learned from a scene's samples."""
    opened = prepared.opened
    classifier = opened.method.classifier or MaximumLikelihood()
    spatial = opened.method.spatial or Spatial()
    legend, features = opened.inputs.legend, prepared.features.asked
    return make_learner(legend, features, classifier, spatial, compute, has_periods(opened.scene))


def read_samples(prepared: Prepared, learner: Learner, share: float = 1) -> Samples | None:
    """Read the scene's training pixels, if it has any. `share` is its part in a pool."""
    opened = prepared.opened
    truth, config = opened.inputs.training, opened.method.training
    if truth is None or config is None or opened.labelled is None:
        return None
    pixels = opened.labelled
    if truth.is_raster and opened.inputs.held_out:
        truth, pixels = _give_way(truth, pixels, prepared, learner)
    if truth.product and share < 1:
        # A pool joins the patches that touch, so a seam has to keep the blocks apart.
        side = truth.product.block_side
        pixels = pixels.only((pixels.row % side > 0) & (pixels.column % side > 0))
    # A product's rarest class may well lie under a cloud, which is no fault of the user's.
    needs_every_class = config.scope is None and truth.product is None
    return take_samples(prepared.features, truth, pixels, learner, needs_every_class, share)


def _give_way(
    truth: Truth, pixels: LabelledPixels, prepared: Prepared, learner: Learner
) -> tuple[Truth, LabelledPixels]:
    """Leave out a label raster's pixels on and near the test data, which is the scarcer."""
    opened = prepared.opened
    placement, test = opened.scene.placement, opened.method.test
    reach: float = prepared.features.halo + learner.reach
    if test and test.buffer is not None:
        reach = test.buffer
    # On a map of another grid, a test pixel may stand on the scene's next pixel.
    margin = 0.0
    if opened.grid != placement.grid:
        margin = np.ceil(Placement(opened.grid).pixel_size(placement.crs) / placement.pixel_size())
    tests = [
        Excerpt.of(other, placement).truth if opened.inputs.in_batch else other.placed_on(placement)
        for other in opened.inputs.held_out
        if other is opened.inputs.test or (placement.crs and isinstance(other.crs, CRS))
    ]
    near = near_tests(pixels, tests, placement, reach + margin)
    if not near.any():
        return truth, pixels
    if near.all():
        raise InputError(
            f"{truth.name}: every training pixel lies on the test data or within {reach:g} pixels "
            "of it. Test on a smaller part of the scene, or remove 'test' to cross-validate."
        )
    where = f"on or within {reach:g} pixels of" if reach else "on"
    note = Remark(f"Left out {plural(int(near.sum()), 'training pixel')} {where} the test data.")
    return replace(truth, notes=(*truth.notes, note)), pixels.only(~near)


def fit(prepared: Prepared, compute: Compute, pool: Training | None = None) -> Fitted:
    """Find the scene's model: a saved one, that of its `pool`, or one trained on it now.

    A model that has not seen this scene is refused if it plainly does not fit.
    """
    opened, features = prepared.opened, prepared.features
    name, saved, training = opened.scene.info.name, opened.inputs.model, pool
    if saved is not None:
        model = saved.with_spatial(opened.method.spatial)
    else:
        if training is None:
            learner = learner_for(prepared, compute)
            samples = read_samples(prepared, learner)
            assert samples is not None  # `check_scene` has refused a scene without any
            training = train({name: samples}, learner, prepared.recipe)
        model = training.model

    notes = list(features.info.notes)
    if opened.test_missed:
        notes.append(NO_TEST_PIXEL)
    if training is None or name not in training.samples:
        allow = bool(opened.method.allow_mismatch)
        notes += model.mismatch_test.require(features, allow, compute)
    if training is not None:
        notes += model.notes
    return Fitted(prepared, replace(model, recipe=prepared.recipe), training, notes)


def apply_saved(
    model: Model,
    scene: Scene,
    method: Method,
    delivery: GridConfig,
    extras: Sequence[str],
    compute: Compute,
) -> Fitted:
    """Take a scene through the steps up to `fit`, for a model that is already trained."""
    inputs = Inputs(model.legend, model=model)
    opened = check_scene(scene, model.recipe, method, inputs, delivery, extras)
    return fit(prepare(opened, compute), compute)


def classify(fitted: Fitted) -> Classified:
    """Give the scene's map, still lazy."""
    prepared = fitted.prepared
    return Classified(prepared.features, fitted.model, prepared.opened.extras)


def assess(
    fitted: Fitted, written: ClassMap, compute: Compute
) -> tuple[Assessment | None, list[str]]:
    """Measure the written map on the test data or, without any, cross-validate its model."""
    opened, training, notes = fitted.prepared.opened, fitted.training, []
    if opened.test:
        trained = Trained(training.grounds, fitted.reach) if training else None
        try:
            accuracy = assess_map(written, opened.test, compute, trained)
            return accuracy, accuracy.notes
        except WithinReach as error:
            if opened.test.config.buffer is not None and not opened.inputs.test_is_shared:
                raise
            notes.append(f"The test data was not used. {error}")
        except NoPixels:
            if not opened.inputs.test_is_shared:
                raise
            notes.append(NO_TEST_PIXEL)

    name = opened.scene.info.name
    if training is None or name not in training.samples:
        return None, notes
    samples, folds = training.samples[name], training.fit_folds(name)
    accuracy = cross_validate(
        fitted.prepared.features, samples, written.legend, folds, opened.grid.crs, compute
    )
    return accuracy, [*notes, *accuracy.notes]
