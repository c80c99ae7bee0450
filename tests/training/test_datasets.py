import json
import unicodedata

import numpy as np
import pytest
from PIL import Image

from engines.errors import PalletwatchError, SettingsError
from engines.images import read_image
from training.datasets.examples import load_examples
from training.datasets.labels import Box
from training.datasets.reader import read_set
from training.recipe import SetRecipe

BOX = Box("pallet", (20, 10, 60, 40))
ROW = "0 0.2 0.25 0.2 0.3\n"


def voc(box=BOX.xyxy, size=(200, 100), name="pallet", filename="a.jpg"):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        f"<annotation><filename>{filename}</filename>\n<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"<object><name>{name}</name><bndbox>{corners}</bndbox></object>\n</annotation>"
    )


def coco(bbox=(20, 10, 40, 30), size=(200, 100), category=1, filename="a.jpg", **annotation):
    return json.dumps(
        {
            "images": [{"id": 0, "file_name": filename, "width": size[0], "height": size[1]}],
            "categories": [{"id": 90, "name": "unused"}, {"id": category, "name": "pallet"}],
            "annotations": [{"id": 5, "image_id": 0, "category_id": category, "bbox": bbox, **annotation}],
        }
    )


def make(folder, files):
    """None stands for a picture of 200x100."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (200, 100)).save(folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def beside(label, content):
    return {"a.jpg": None, "classes.txt": "pallet\nworker\n", label: content}


@pytest.mark.parametrize(
    ("files", "path"),
    [
        (beside("a.txt", ROW), "."),
        (beside("a.txt", "\ufeff\r\n0\t0.2\t.25  2e-1 0.3 \r\n\r\n"), "."),
        (beside("a.txt", "# boxes\n0.0 0,2 0,25 0,2 0,3"), "."),
        (beside("a.txt", "0, 0.2, 0.25, 0.2, 0.3"), "."),
        (beside("a.txt", "0,0.2,0.25,0.2,0.3"), "."),
        ({"A.JPG": None, "A.TXT": ROW, "CLASSES.TXT": "\ufeffpallet \r\n\r\n", "._A.JPG": "junk"}, "."),
        ({"obj/a.jpg": None, "obj/a.txt": ROW, "obj.names": "pallet", "train.txt": "data/obj/a.jpg"}, "."),
        ({"obj/a.jpg": None, "obj/a.txt": ROW, "obj.names": "pallet"}, "obj"),
        ({"train/a.jpg": None, "train/a.txt": ROW, "train/_darknet.labels": "pallet", "README.txt": "Hi"}, "."),
        *(
            ({"train/images/a.jpg": None, "train/labels/a.txt": ROW, "data.yaml": "names: ['pallet']"}, path)
            for path in (".", "data.yaml", "train", "train/images", "train/labels")
        ),
        *(
            ({"images/val/a.jpg": None, "labels/val/a.txt": ROW, "set.yml": "names: {0: pallet}"}, path)
            for path in (".", "images/val", "labels/val")
        ),
        (beside("a.xml", voc()), "."),
        (beside("a.XML", "\ufeff" + voc((20.0, "10.00", " 60 ", 40), name=" pallet\t").replace("\n", "\r\n")), "."),
        (beside("a.xml", voc().encode("utf-16")), "."),
        (beside("a.xml", "\n<?xml version='1.0'?>" + voc(filename="C:\\old\\b.png")), "."),
        (beside("old.xml", voc()), "."),
        (beside("a.jpg.xml", voc(filename="")), "."),
        ({"JPEGImages/a.jpg": None, "Annotations/a.xml": voc(), "SegmentationClass/a.png": None}, "."),
        ({"photos/été.png": None, unicodedata.normalize("NFD", "marks/été.xml"): voc()}, "."),
        (beside("any.json", coco(category=0)), "."),
        (beside("any.JSON", coco(("20", "10", "40", "30"), image_id="0").encode("utf-8-sig")), "any.JSON"),
        (beside("any.json", coco([], segmentation=[[20, 10, 60, 20, 30, 40]])), "."),
        ({"images/a.JPG": None, "annotations/x.json": coco(filename="C:\\set\\a.jpg")}, "."),
        ({"val17/a.jpg": None, "train17/a.jpg": None, "annotations/i_val17.json": coco()}, "annotations/i_val17.json"),
    ],
)
def test_files_as_people_save_them_give_the_same_box_and_no_problem(tmp_path, files, path):
    labelled = read_set(make(tmp_path, files) / path)
    ((name, image),) = labelled.images.items()
    assert (image.boxes, labelled.problems) == ([BOX], ())
    assert (labelled.folder / name).is_file()


@pytest.mark.parametrize(
    ("label", "content", "boxes", "told"),
    [
        ("a.txt", "", [], None),
        ("a.xml", " \r\n", [], None),
        ("a.txt", "0 0.5 0.5 1.002 1.002", [(0, 0, 200, 100)], None),
        ("a.txt", "0 0.9 0.5 0.4 0.2", [(140, 40, 200, 60)], ("warning", "clipped", 1)),
        ("a.txt", ROW + "0 .5 .5 .6 .5 .6 .9", [BOX.xyxy, (100, 50, 120, 90)], ("warning", "polygon", 2)),
        ("a.txt", "0 0.2 0.25 0.2 0.3 0.9", [BOX.xyxy], ("warning", "sixth-value", 1)),
        ("a.txt", ROW * 2, [BOX.xyxy] * 2, ("warning", "repeated", 2)),
        ("a.txt", ROW + "0 0.5 0.5 0 0.1", [BOX.xyxy], ("warning", "no-area", 2)),
        *(
            ("a.txt", ROW + "\n" + row, [BOX.xyxy], ("error", "unreadable", 3))
            for row in (
                "2 .5 .5 .1 .1",
                "-1 .5 .5 .1 .1",
                "0 40 25 40 30",
                "0 nan .5 .1 .1",
                "0 .5 .5",
                "pallet 1 1 1 1",
            )
        ),
        ("a.txt", ROW.encode("utf-16"), [], ("error", "unreadable", None)),
        pytest.param("a.txt", ROW * 600_000, [], ("error", "unreadable", None), id="too large"),
        ("a.xml", voc(size=(0, 0)), [BOX.xyxy], ("warning", "no-size", 2)),
        ("a.xml", voc((60, 40, 20, 10)), [BOX.xyxy], ("warning", "reversed", 3)),
        ("a.xml", voc((40, 20, 120, 80), size=(400, 200)), [BOX.xyxy], ("warning", "size", 2)),
        ("a.xml", voc(size=(1, 1)), [BOX.xyxy], ("warning", "size", 2)),
        ("a.xml", voc(size=(100, 200)), [(40, 5, 120, 20)], ("error", "size", 2)),
        ("a.xml", voc((300, 10, 400, 40)), [], ("error", "outside", 3)),
        ("a.xml", voc(("20,5", 10, 60, 40)), [], ("error", "unreadable", 3)),
        ("a.xml", voc(name="R&D"), [], ("error", "unreadable", 3)),
        ("a.json", coco(category_id=7), [], ("error", "unreadable", None)),
        ("a.json", coco(image_id=7), [], ("error", "unreadable", None)),
        ("a.json", coco(None), [], ("error", "unreadable", None)),
    ],
)
def test_what_is_mended_or_in_doubt_is_told_with_its_file_and_line(tmp_path, label, content, boxes, told):
    labelled = read_set(make(tmp_path, beside(label, content)))
    assert [box.xyxy for box in labelled.images["a.jpg"].boxes] == boxes
    assert [(each.severity, each.kind, each.line) for each in labelled.problems] == [told] * bool(told)
    assert all(each.file == str(tmp_path / label) for each in labelled.problems)


@pytest.mark.parametrize(
    ("more", "kind", "images"),
    [
        ({"b.jpg": None}, "no-labels", 2),
        ({"b.txt": ROW}, "no-picture", 1),
        ({"b.jpg": "junk", "b.txt": ROW}, "bad-picture", 2),
        ({"a.xml": voc()}, "two-labels", 1),
        ({"a.png": None}, "two-pictures", 2),
        ({"x.json": coco()}, "two-formats", 1),
        ({"classes.txt": ""}, "no-names", 1),
        ({"classes.txt": "pallet\nPallet"}, "spelling", 1),
    ],
)
def test_files_that_do_not_pair_off_are_told(tmp_path, more, kind, images):
    labelled = read_set(make(tmp_path, beside("a.txt", ROW) | more))
    assert (labelled.problems[0].kind, len(labelled.images)) == (kind, images)


@pytest.mark.parametrize(
    ("files", "error", "cause"),
    [
        ({"notes.md": ""}, SettingsError, "holds no pictures"),
        (beside("a.json", coco()[:-9]), PalletwatchError, r"a\.json: it is not valid COCO.*line 1"),
        (beside("a.json", coco().replace('"pallet"', "null")), PalletwatchError, "is not a class name"),
        (beside("a.txt", ROW) | {"classes.txt": "a\n\nb"}, PalletwatchError, "line 2 is blank"),
        (beside("a.txt", ROW) | {"obj.names": "worker\npallet"}, PalletwatchError, "list different classes"),
    ],
)
def test_a_set_that_cannot_be_read_is_refused_with_the_cause(tmp_path, files, error, cause):
    with pytest.raises(error, match=cause):
        read_set(make(tmp_path, files))


def white_box(rgb):
    ys, xs = np.nonzero(rgb[..., 0] > 128)
    return xs.min(), ys.min(), xs.max() + 1, ys.max() + 1


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_land_on_the_object_whether_or_not_the_labeller_obeyed_exif(tmp_path, orientation, suffix):
    stored, exif, picture = Image.new("RGB", (200, 100)), Image.Exif(), tmp_path / f"a.{suffix}"
    stored.paste("white", BOX.xyxy)
    exif[0x0112] = orientation
    stored.save(picture, exif=exif, quality=98)
    upright = read_image(picture)
    labels = [("a.xml", voc(white_box(upright), upright.shape[1::-1]))]
    if orientation >= 5:
        labels += [("a.xml", voc()), ("a.json", coco(filename=picture.name))]
    if orientation == 8:  # the size ignores the rotation, but this box fits only the upright picture
        labels += [("a.xml", voc(white_box(upright)))]
    for index, (name, content) in enumerate(labels):
        labelled = read_set(make(tmp_path, {name: content}))
        assert labelled.images[picture.name].boxes == [Box("pallet", white_box(upright))]
        assert bool(labelled.problems) == (index > 0 or orientation in (2, 3, 4))
        (tmp_path / name).unlink()


def test_an_error_stops_training_unless_its_picture_is_excluded(tmp_path):
    make(tmp_path, beside("a.txt", ROW) | {"b.jpg": None, "b.txt": "0 1 2"})
    with pytest.raises(PalletwatchError, match=r"b\.txt, line 1"):
        load_examples(SetRecipe(tmp_path, ()), ("pallet",))
    (example,) = load_examples(SetRecipe(tmp_path, (), exclude=("b.jpg",)), ("pallet",))
    assert example.xyxy[0].tolist() == pytest.approx([0.1, 0.1, 0.3, 0.4])
