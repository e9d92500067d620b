"""Parcels in a run, on a synthetic scene of noisy square fields."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

import landclass
from landclass.errors import InputError
from landclass.models.folds import Fold
from landclass.objects.holding_out import _with_whole_objects

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CRS, TRANSFORM = "EPSG:32633", Affine(10, 0, 500_000, 0, -10, 5_000_000)
SIDE, CLOUDED, LIAR = 72, 35, 8
NAMES = np.array(["maize", "wheat"])
TRUE = np.arange(36) % 2


def box(left, top, right, bottom):
    return shapely.box(*(TRANSFORM * (left, bottom)), *(TRANSFORM * (right, top)))


@pytest.fixture
def farm(tmp_path):
    """A config for 36 fields of 8 x 8 pixels. One is under a cloud, and one is declared wrongly."""
    values = np.random.default_rng(0).normal(size=(2, SIDE, SIDE)).astype("float32")
    shapes = []
    for at, crop in enumerate(TRUE):
        top, left = 12 * (at // 6) + 2, 12 * (at % 6) + 2
        values[0, top : top + 8, left : left + 8] += 2.5 * crop
        if at == CLOUDED:
            values[:, top : top + 8, left : left + 8] = np.nan
        shapes.append(box(left, top, left + 8, top + 8))
    profile = {"width": SIDE, "height": SIDE, "count": 2, "dtype": "float32", "nodata": np.nan}
    with rasterio.open(tmp_path / "s.tif", "w", crs=CRS, transform=TRANSFORM, **profile) as file:
        file.write(values)
    declared = TRUE.copy()
    declared[LIAR] = 1 - declared[LIAR]
    fields = geopandas.GeoDataFrame({"label": NAMES[declared]}, geometry=shapes, crs=CRS)
    fields.to_file(tmp_path / "fields.gpkg")
    return {
        "scenes": str(tmp_path / "s.tif"),
        "training": {"path": str(tmp_path / "fields.gpkg"), "field": "label"},
        "objects": {"parcels": str(tmp_path / "fields.gpkg")},
        "output": {"directory": str(tmp_path / "out"), "report": False, "probabilities": True},
    }


def run(config, **changes):
    (result,) = landclass.run(config | changes)
    folder = f"{config['output']['directory']}/s"
    with rasterio.open(f"{folder}/classes.tif") as file:
        codes = file.read(1, masked=True).astype(int).filled(-1)
    with rasterio.open(f"{folder}/probabilities.tif") as file:
        return result, codes, file.read()


def rows(config):
    return geopandas.read_file(f"{config['output']['directory']}/s/objects.gpkg")


def test_the_map_agrees_with_the_rows_and_other_ground_keeps_its_label(farm):
    alone, pixel_codes, probabilities = run(farm, objects=None)
    result, codes, _ = run(farm)
    table = rows(farm)
    numbers = rasterize(zip(table.geometry, range(1, 37)), (SIDE, SIDE), transform=TRANSFORM)
    assert (codes == pixel_codes)[numbers == 0].all()
    assert (codes[numbers == CLOUDED + 1] == -1).all()
    weights = np.pad(np.ones((6, 6)), 1, constant_values=0.25).ravel()
    for at, row in table[:CLOUDED].iterrows():
        assert (codes[numbers == at + 1] == row.code).all()
        shares = np.average(probabilities[:, numbers == at + 1], axis=1, weights=weights)
        assert row.confidence == pytest.approx(shares.max(), abs=1e-5)
        assert (row.label, row.runner_up) == (NAMES[TRUE[at]], NAMES[1 - TRUE[at]])
        assert row.pixels == 64

    figures = result.accuracy["objects"]
    assert result.accuracy.overall == figures["by_area"] == pytest.approx(34 / 35)
    assert figures["by_object"] == pytest.approx(34 / 35)
    assert figures["per_pixel"] == alone.accuracy.overall < 0.92


def test_only_the_false_declaration_is_flagged_even_by_trees_that_memorise_it(farm):
    run(farm, classifier={"method": "extra_trees", "trees": 10})
    table = rows(farm)
    assert np.flatnonzero(table.flagged).tolist() == [LIAR]
    assert table.judged_as[LIAR] == NAMES[TRUE[LIAR]] != table.parcel_label[LIAR]
    assert table.verdict[CLOUDED] == "unchecked"


def test_every_odd_parcel_keeps_its_row(farm):
    shapes = {
        "large": box(2, 2, 22, 10),
        "within": box(14, 2, 20, 10),
        "twin": box(14, 2, 20, 10),
        "tiny": box(4.1, 4.1, 4.3, 4.3),
        "clouded": box(63, 63, 69, 69),
        "away": box(100, 0, 110, 10),
        "bordering": box(SIDE, 0, 80, 10),
        "missing": None,
    }
    columns = {"name": list(shapes), "fid": 7, "CODE": "007"}
    parcels = geopandas.GeoDataFrame(columns, geometry=list(shapes.values()), crs=CRS)
    run(farm, objects={"parcels": parcels})
    table = rows(farm)
    assert table.name.tolist() == list(shapes)
    assert set(table.parcel_CODE) == {"007"}
    assert table.pixels.tolist() == [112, 48, 0, 0, 0, 0, 0, 0]
    assert table.label[:4].tolist() == ["maize", "wheat", "wheat", "maize"]
    assert table.code[4:].isna().all()
    assert table.status[2:].tolist() == [
        *["borrowed"] * 2,
        "no valid pixel",
        *["off the scene"] * 2,
        "no geometry",
    ]


@pytest.mark.parametrize("kind", ["parcels", "segments"])
def test_chunks_change_nothing(farm, kind):
    if kind == "segments":
        farm["objects"] = {"segments": 30}
    whole, codes, shares = run(farm)
    farm["output"]["directory"] += "2"
    cut, cut_codes, cut_shares = run(farm, compute={"chunk": 29})
    assert np.array_equal(codes, cut_codes)
    assert np.array_equal(shares, cut_shares, equal_nan=True)
    assert whole.accuracy["objects"] == cut.accuracy["objects"]


def test_test_pixels_in_a_trained_parcel_do_not_count(farm):
    fields = geopandas.read_file(farm["training"]["path"])
    parcels = fields[["geometry"]].copy()
    parcels.loc[12, "geometry"] = shapely.union(fields.geometry[12], fields.geometry[18])
    result, _, _ = run(
        farm,
        training={"path": fields[:18], "field": "label"},
        test={"path": fields[18:CLOUDED], "field": "label"},
        objects={"parcels": parcels.drop(18).to_crs(4326)},
    )
    assert result.accuracy["pixels"] == 16 * 64
    assert result.accuracy["objects"]["tested"] == 16
    assert result.accuracy["objects"]["per_pixel"] < result.accuracy["objects"]["by_area"] == 1


def test_changed_parcels_redo_the_scene_and_a_stranger_is_not_overwritten(farm, tmp_path):
    fields = geopandas.read_file(farm["training"]["path"])
    farm["objects"] = {"parcels": str(tmp_path / "parcels.gpkg")}
    for count in (5, 6):
        fields[:count].to_file(tmp_path / "parcels.gpkg")
        run(farm)
        assert len(rows(farm)) == count
    run(farm, objects=None)
    (tmp_path / "out/s/objects.gpkg").touch(exist_ok=False)
    with pytest.raises(InputError, match=r"objects\.gpkg"):
        run(farm)


def test_parcels_elsewhere_are_refused(farm):
    parcels = geopandas.GeoDataFrame(geometry=[box(900, 0, 910, 10)], crs=CRS)
    with pytest.raises(InputError, match="overlap"):
        run(farm, objects={"parcels": parcels})


def test_whole_parcels_are_judged_by_their_features(farm):
    result, _, _ = run(farm, objects=farm["objects"] | {"decide": "features"})
    assert rows(farm).judged_as[LIAR] == NAMES[TRUE[LIAR]]
    assert 0.9 < result.accuracy.overall < 1


def test_classify_takes_parcels_and_a_method_without_probabilities(farm):
    fields = geopandas.read_file(farm["training"]["path"])
    model = landclass.train(farm["scenes"], fields, "label", classifier="minimum_distance")
    codes = landclass.classify(farm["scenes"], model, objects={"parcels": fields}).values
    for at in range(CLOUDED):
        top, left = 12 * (at // 6) + 2, 12 * (at % 6) + 2
        assert (codes[top : top + 8, left : left + 8] == TRUE[at] + 1).all()


def test_a_fold_never_trains_on_an_object_that_it_tests():
    labels = np.array([0, 0, 0, 0, 1, 1, 1, 1])
    numbers = np.array([1, 1, 2, 0, 3, 3, 3, 0])
    fold = Fold(trained=np.array([1, 2, 3, 5, 6]), tested=np.array([0, 4, 7]))
    trained, tested = _with_whole_objects(fold, labels, numbers)
    # Object 3 holds all that is left of its class, so it is trained on and not tested.
    assert (trained.tolist(), tested.tolist()) == ([2, 3, 5, 6], [0, 7])


def test_a_pool_holds_a_parcel_out_of_every_scene(farm):
    scenes = [{"path": farm["scenes"], "name": name} for name in ("earlier", "s")]
    training = farm["training"] | {"scope": "batch"}
    trees = {"method": "extra_trees", "trees": 10}
    landclass.run(farm | {"scenes": scenes, "training": training, "classifier": trees})
    assert np.flatnonzero(rows(farm).flagged).tolist() == [LIAR]


def test_a_saved_model_checks_declarations_with_a_warning(farm, tmp_path):
    fields = farm["training"]["path"]
    landclass.train(farm["scenes"], fields, "label").save(tmp_path / "model.json")
    farm |= {"training": None, "model": str(tmp_path / "model.json")}
    result, _, _ = run(farm, objects={"parcels": {"path": fields, "declared": "LABEL"}})
    assert np.flatnonzero(rows(farm).flagged).tolist() == [LIAR]
    assert any("cannot hold a parcel out" in note for note in result.record["warnings"])
    with pytest.raises(InputError, match="decide: vote"):
        run(farm, objects={"parcels": fields, "decide": "features"})
