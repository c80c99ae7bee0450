import shutil
from dataclasses import replace

import numpy as np
import pytest
import supervision as sv

from engines.errors import PalletwatchError, SettingsError
from engines.images import read_image
from tests.support.command import palletwatch
from training.datasets.coco import ANNOTATIONS_NAME
from training.datasets.examples import load_examples
from training.datasets.labels import Box
from training.datasets.reader import read_set
from training.datasets.voc import write_voc
from training.labelling.labeller import label_folder
from training.labelling.teacher import DetectorTeacher
from training.recipe import SetRecipe


@pytest.fixture
def pictures(simulated, tmp_path):
    return shutil.copytree(simulated, tmp_path / "pictures", ignore=shutil.ignore_patterns(ANNOTATIONS_NAME))


@pytest.fixture
def teacher(detector):
    return DetectorTeacher("edge", detector)


def test_labels_are_marked_as_a_models_and_can_be_trained_on(pictures, tmp_path):
    out = tmp_path / "labels"
    palletwatch("label", pictures, "--out", out, "--class", "worker=person", "--unsure", 0.05)
    assert all(
        "Model-labelled by warehouse-large" in file.read_text() for file in (out / "00000.xml", out / ANNOTATIONS_NAME)
    )
    examples = load_examples(SetRecipe(out, ("person",), pictures=pictures), ("person",))
    assert len(examples) == 8
    assert set(np.concatenate([each.ignored for each in examples])) == {True, False}


def test_a_second_run_keeps_corrections_and_fills_the_gaps(pictures, teacher, tmp_path):
    out = tmp_path / "labels"
    first = label_folder(pictures, out, teacher, {}, None, None)
    corrected = replace(first["00000.jpg"], boxes=[Box("Fässer & <co>", (1, 2, 30, 40))])
    write_voc(out / "00000.xml", "00000.jpg", corrected, "")
    (out / "00001.xml").unlink()
    label_folder(pictures, out, teacher, {}, None, None)
    assert read_set(out / ANNOTATIONS_NAME, pictures).images == {**first, "00000.jpg": corrected}


def test_filling_a_set_does_not_repeat_boxes_that_it_has(simulated, pictures, teacher, tmp_path):
    fresh, filled = (
        label_folder(folder, tmp_path / f"out-{folder.name}", teacher, {}, None, None)
        for folder in (pictures, simulated)
    )
    sure = [sum(not box.ignored for image in each.values() for box in image.boxes) for each in (fresh, filled)]
    assert sure[1] < sure[0] / 2


def test_existing_labels_are_never_replaced(simulated, teacher):
    before = (simulated / ANNOTATIONS_NAME).read_bytes()
    with pytest.raises(SettingsError, match="give a new folder"):
        label_folder(simulated, simulated, teacher, {}, None, None)
    assert (simulated / ANNOTATIONS_NAME).read_bytes() == before


def test_detr_finds_the_people_in_real_photos(shared):
    from training.labelling.hugging_face import HuggingFaceTeacher

    try:
        detr = HuggingFaceTeacher("facebook/detr-resnet-50")
    except PalletwatchError as error:
        pytest.skip(str(error))
    photos, overlaps = read_set(shared / "data/workers/val"), []
    for name, image in list(photos.images.items())[:4]:
        rows = detr.find(read_image(photos.folder / name), 0.9)
        people = rows[rows[:, 5] == detr.classes.index("person"), :4]
        overlaps += sv.box_iou_batch(np.array([box.xyxy for box in image.boxes]), people).max(axis=1).tolist()
    assert np.median(overlaps) > 0.7
