import pytest

from landclass.config import load_config
from tests.support import refused

BASE = "scenes: a.tif\ntraining: {path: t.gpkg, field: label}\n"


@pytest.fixture
def config(tmp_path):
    def load(text):
        (tmp_path / "job.yaml").write_text(text)
        return load_config(tmp_path / "job.yaml")

    return load


def test_paths_are_relative_to_the_file(config, tmp_path):
    loaded = config(BASE)
    assert loaded.scenes[0].path == str(tmp_path / "a.tif")
    assert loaded.scenes[0].name == "a"
    assert loaded.output.directory == str(tmp_path / "out")


def test_values_mean_what_was_typed(config):
    loaded = config(
        "scenes: [{name: 044034, path: a.tif}, {name: 2020.10, path: b.tif}, {name: "
        "2020-01-05, path: c.tif}]\n"
        "training: {path: t.gpkg, field: 2019, ignore: [no, 010]}\n"
        "classifier: {reject: 1e-6}\nclasses: {no: {colour: 000080}, on: teal}\noutput: "
        "{report: no}"
    )
    assert [scene.name for scene in loaded.scenes] == ["044034", "2020.10", "2020-01-05"]
    assert (loaded.training.field, loaded.training.ignore) == ("2019", ["no", "010"])
    assert loaded.classifier.reject == 1e-6
    assert {name: entry.colour for name, entry in loaded.classes.items()} == {
        "no": "#000080",
        "on": "#008080",
    }
    assert loaded.output.report is False


def test_anchors_and_merges(config):
    loaded = config(
        "scenes:\n- &a {name: a, path: a.tif, nodata: 0}\n- {<<: *a, name: b}\nmodel: m.json"
    )
    assert (loaded.scenes[1].name, loaded.scenes[1].nodata) == ("b", 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BASE + "clasifier: x", ["line 3", "clasifier", "Did you mean 'classifier'"]),
        (BASE + "output:\n  confidense: true", ["line 4", "output.confidense", "'confidence'"]),
        (BASE + "compute: {workers: many}", ["line 3", "compute.workers", "integer", "many"]),
        (BASE + "scenes: b.tif", ["line 3", "duplicate key 'scenes'", "line 1"]),
        (BASE + "classes:\n  water:\n    colour: #00ff00", ["line 5", "quotes"]),
        (BASE + "classes:\n  water: {colour: #00ff00}\n", ["line", "quotes"]),
        (
            BASE + "classes: {water: {colour: bleu}}",
            ["classes.water.colour", "'bleu' is not a colour"],
        ),
        (BASE + "output:\n\treport: true", ["line 4", "tabs"]),
        (BASE + "corrections: [dos2]", ["corrections[1]", "dos1"]),
        (BASE + "model: m.json", ["either 'training' or 'model'"]),
        (BASE + "output: !!python/object/apply:os.getcwd []", ["line 3", "tag"]),
        ("scenes: a.tif\ntraining: {path: t.gpkg}", ["line 2", "training", "'field'"]),
        ("scenes: [{path: a.tif, name: ../up}]\nmodel: m.json", ["folder's name"]),
        ("scenes: [x/a.tif, y/A.tif]\nmodel: m.json", ["share an output folder"]),
        ("scenes: '*.tif'\nmodel: m.json", ["no file matches"]),
        ("", ["'scenes'"]),
        ("- a\n- b", ["key: value"]),
    ],
)
def test_errors_give_file_key_and_remedy(config, text, words):
    with refused("job.yaml", *words):
        config(text)
