import itertools
import json
import random
from dataclasses import replace

import pytest
from PIL import Image

from engines.errors import PalletwatchError, SettingsError
from tests.training.commands import command
from training.datasets.labels import Box, LabelledImage, LabelledSet
from training.datasets.reader import read_set
from training.datasets.splitting import split
from training.datasets.writer import write_set

NAMES = ["pallet", "hand truck", "Fässer & <co>", "托盘", "вилочный", "007", "no", "=1+1", "a,b", '"#x"', "منصة"]
FILES = ["a.jpg", "B.PNG", "v1.2 (copy).jpeg", "день/a.jpg", "train/c.jpg", "train/x/c.bmp", "valid/c.jpg"]


def random_set(folder, rng, with_ignored):
    classes, images = tuple(rng.sample(NAMES, rng.randint(1, 6))), {}
    for name in rng.sample(FILES, rng.randint(1, 4)):
        width, height = rng.choice([(rng.randint(8, 4000), 9), (11, rng.randint(8, 4000)), (64, 48)])
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (width, height)).save(folder / name)
        images[name] = LabelledImage(width, height)
        for _ in range(rng.randint(0, 5)):
            x1, y1 = (rng.choice([0, rng.uniform(0, side - 2)]) for side in (width, height))
            x2, y2 = (rng.choice([side, rng.uniform(low + 1, side)]) for low, side in ((x1, width), (y1, height)))
            images[name].boxes.append(Box(rng.choice(classes), (x1, y1, x2, y2), with_ignored and rng.random() < 0.3))
    return LabelledSet(folder, classes, images)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("forms", [*itertools.permutations(["voc", "yolo", "coco"]), ("voc", "coco")], ids="-".join)
def test_any_set_survives_any_chain_of_formats(tmp_path, forms, seed):
    first = labelled = random_set(tmp_path / "first", random.Random(f"{forms}{seed}"), "yolo" not in forms)
    for step, form in enumerate([*forms, forms[0]]):
        write_set(labelled, tmp_path / str(step), form)
        labelled = read_set(tmp_path / str(step))
        assert (labelled.formats, labelled.classes, labelled.images.keys()) == (
            (form,),
            first.classes,
            first.images.keys(),
        )
        assert {each.kind for each in labelled.problems} <= {"repeated"}
        for name, image in first.images.items():
            close = [replace(box, xyxy=pytest.approx(box.xyxy, abs=0.02)) for box in image.boxes]
            assert labelled.images[name] == replace(image, boxes=close)


def test_convert_renames_keeps_the_origin_and_overwrites_nothing(simulated, tmp_path):
    arguments = ("dataset", "convert", simulated, "--to", "voc", "--out", tmp_path / "voc")
    command(*arguments, "--class", "worker=person", "--class", "goods=")
    before, after = (json.loads(command("dataset", "check", each, "--json")) for each in (simulated, tmp_path / "voc"))
    assert (after["images"], after["format"]) == (8, "voc")
    assert after["boxes"]["person"] == before["boxes"]["worker"] and "goods" not in after["boxes"]
    assert read_set(tmp_path / "voc").origin == "Simulated frames with exact boxes."
    with pytest.raises(SettingsError, match="not an empty folder"):
        command(*arguments)


def test_a_broken_picture_fails_only_a_strict_check_and_is_skipped_only_on_request(simulated, tmp_path, caplog):
    broken, convert = tmp_path / "broken", ("dataset", "convert", "--to", "coco", "--out", tmp_path / "out")
    command("dataset", "convert", simulated, "--to", "yolo", "--out", broken)
    assert "YOLO has no regions to ignore" in caplog.text
    (broken / "00001.txt").write_text("\n9 0.5 0.5 0.1 0.1")
    (broken / "00002.jpg").write_bytes((broken / "00002.jpg").read_bytes()[:700])
    assert "00001.txt, line 2: there is no class 9" in command("dataset", "check", broken)
    assert "00002.jpg: it is damaged" in command("dataset", "check", broken, "--decode")
    for arguments in (("dataset", "check", "--strict"), convert):
        with pytest.raises(PalletwatchError):
            command(*arguments, broken)
    command(*convert, broken, "--skip-broken")
    assert len(read_set(tmp_path / "out").images) == 7


def test_pictures_whose_label_files_would_collide_are_both_kept(tmp_path):
    images = {
        name: LabelledImage(9, 9, [Box("a", (0, 0, n, n))])
        for n, name in enumerate(["x.jpg", "X.png", "classes.jpg"], 1)
    }
    for name in images:
        Image.new("RGB", (9, 9)).save(tmp_path / name)
    write_set(LabelledSet(tmp_path, ("a",), images), tmp_path / "out", "yolo")
    assert sorted(image.boxes[0].xyxy[2] for image in read_set(tmp_path / "out").images.values()) == [1, 2, 3]


@pytest.mark.parametrize(
    "pattern", ["dock{}_{:05}.jpg", "cam{}/frame{}.png", "train/images/IMG_{0}_mp4-{1}_jpg.rf.{1}f{0}.jpg", "{}-{}.jpg"]
)
def test_a_split_is_72_8_20_with_each_video_in_one_part(pattern):
    videos = {pattern.format(video, frame): video for video in range(25) for frame in range(12)}
    parts = split(videos, test=0.2, val=0.1)
    assert {part: len(names) for part, names in parts.items()} == {"train": 216, "val": 24, "test": 60}
    assert sum(len({videos[name] for name in names}) for names in parts.values()) == 25
    assert parts == split(reversed(videos), 0.2, 0.1) != split(videos, 0.2, 0.1, seed=1)


@pytest.mark.parametrize("pattern", ["dock_{}.jpg", "1583{:04}-94475.jpg"])
def test_a_single_series_is_cut_by_time(pattern):
    names = [pattern.format(frame) for frame in range(100)]
    assert split(names, 0.2, 0.1) == {"train": names[:72], "val": names[72:80], "test": names[80:]}


def test_split_writes_sets_that_add_up_to_the_whole(simulated, tmp_path):
    command("dataset", "split", simulated, "--out", tmp_path / "sets")
    parts = [read_set(tmp_path / "sets" / part).images for part in ("train", "val", "test")]
    assert [len(each) for each in parts] == [5, 1, 2]
    assert parts[0] | parts[1] | parts[2] == read_set(simulated).images
