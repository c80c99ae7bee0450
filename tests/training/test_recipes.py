import json

import pytest
from PIL import Image

from engines.errors import PalletwatchError, SettingsError
from tests.support.command import ROOT
from training.datasets.examples import load_examples
from training.recipe import ExtraLabels, SetRecipe
from training.recipe_file import read_recipe

RECIPES = sorted(ROOT.glob("configs/train-*.yaml"))
VALID = "classes: [a, b]\nepochs: 1\nsets:\n  - {path: here, complete: [a]}\n"


@pytest.mark.parametrize("file", RECIPES, ids=lambda file: file.name)
def test_each_shipped_recipe_loads_and_trains_on_no_val_split(file):
    recipe = read_recipe(file)
    assert not any("val" in each.path.name for each in recipe.sets)
    assert all(extra.path.is_file() for each in recipe.sets for extra in each.extra_labels)


def test_the_bundled_recipes_labels_fit_the_photos_and_a_tenth_at_most_is_simulated(shared):
    recipe = read_recipe(ROOT / "configs/train-warehouse-edge.yaml")
    *real, simulated = recipe.sets
    drawn = sum(example.repeat for each in real for example in load_examples(each, recipe.classes))
    assert simulated.path.name == "simulated"
    assert 1000 * simulated.repeat < drawn / 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VALID + "bacth: 4", r"bacth: unknown key \(did you mean batch"),
        (VALID.replace("complete", "compelte"), r"sets.0.compelte: unknown key \(did you mean complete"),
        (VALID.replace("[a]}", "[c]}"), "'c' is not one of the classes"),
        (VALID.replace("[a]}", "a}"), "expected a list"),
        (VALID.replace("epochs: 1\n", ""), "give epochs, minutes or both"),
        (VALID + "width: 0.5", "width applies only to `architecture: yolov4`, got yolov4-edge"),
        (VALID + "architecture: yolov4\nwidth: 0.3", "width must be a multiple of 0.125 up to 2, got 0.3"),
        (VALID + "token_adapter: true", "token_adapter applies only to"),
        (VALID + "crop_size: 100", "multiples of 32"),
        (VALID + "optimiser: {learning_rate: 10}", "learning_rate must be from 0 to 1"),
        (VALID + "epochs: 2", "line 5: a key is given twice"),
        (VALID + "\tbatch: 4", "not valid YAML"),
        (VALID + "sets_from: other.yaml", "give it or them"),
        ("classes: [a]\nepochs: 1\nsets_from: recipe.yaml", "lists its own sets"),
        ("classes: [a]\nepochs: 1\nsets_from: other.yaml", "other.yaml does not exist"),
        ("", "expected keys"),
    ],
)
def test_a_wrong_recipe_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(SettingsError, match=cause):
        read_recipe(tmp_path / "recipe.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "recipe.yaml").write_text(VALID + "optimiser: {learning_rate: 1e-3}", encoding, newline="\r\n")
    recipe = read_recipe(tmp_path / "recipe.yaml")
    assert (recipe.classes, recipe.sets[0].path, recipe.optimiser.learning_rate) == (
        ("a", "b"),
        tmp_path / "here",
        0.001,
    )


def test_borrowed_sets_keep_the_paths_of_the_recipe_that_lists_them(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/all.yaml").write_text(VALID + "val: [{path: there, complete: [b]}]")
    (tmp_path / "short.yaml").write_text("classes: [b, a]\nminutes: 1\nsets_from: site/all.yaml\nteacher: big")
    recipe = read_recipe(tmp_path / "short.yaml")
    assert [each.path for each in recipe.sets + recipe.val] == [tmp_path / "site/here", tmp_path / "site/there"]
    assert (recipe.minutes, recipe.epochs, recipe.teacher) == (1, None, str(tmp_path / "big"))


def write_set(file, images, categories, boxes):
    for name in images:
        Image.new("RGB", (100, 50)).save(file.parent / name)
    annotations = [{"image_id": image, "category_id": category, "bbox": [10, 10, 40, 20]} for image, category in boxes]
    entries = [{"id": index, "file_name": name, "width": 100, "height": 50} for index, name in enumerate(images)]
    names = [{"id": index, "name": name} for index, name in categories.items()]
    file.write_text(json.dumps({"images": entries, "categories": names, "annotations": annotations}))
    return file


def test_extra_labels_complete_their_class_only_on_the_pictures_that_they_list(tmp_path):
    own = write_set(tmp_path / "own.json", ["1.jpg", "2.jpg"], {0: "skid", 7: "truck"}, [(0, 0), (1, 7)])
    extra = write_set(tmp_path / "extra.json", ["2.jpg"], {1: "b"}, [(0, 1)])
    recipe = SetRecipe(
        own, ("a",), {"skid": "a", "truck": None}, background={"b": 0.25}, extra_labels=(ExtraLabels(extra, 3),)
    )
    first, second = load_examples(recipe, ("a", "b"))
    assert first.xyxy[0].tolist() == pytest.approx([0.1, 0.2, 0.5, 0.6])
    assert (first.class_id.tolist(), first.background.tolist(), first.repeat) == ([0], [1, 0.25], 1)
    assert (second.class_id.tolist(), second.background.tolist(), second.repeat) == ([1], [1, 1], 3)


def test_nothing_in_a_set_is_dropped_silently(tmp_path):
    file = write_set(tmp_path / "own.json", ["1.jpg"], {1: "skid"}, [(0, 1)])
    with pytest.raises(SettingsError, match="has the class 'skid'"):
        load_examples(SetRecipe(file, ()), ("a",))
    (tmp_path / "1.jpg").unlink()
    with pytest.raises(PalletwatchError, match=r"1\.jpg is labelled but does not exist"):
        load_examples(SetRecipe(file, ()), ("skid",))
