"""Hold a listing against its picture: the true size, EXIF rotation, and boxes that stray."""

import warnings
from pathlib import Path

from PIL import ExifTags, Image

from training.datasets.labels import Box, LabelledImage, Xyxy
from training.datasets.listing import Listing

Size = tuple[int, int]
# For each EXIF orientation: whether the stored picture is transposed, then mirrored in x and in y, to stand upright.
TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}
# Rounding takes boxes this far beyond the edge, as a share of the picture. That is clipped without a word.
OVERSHOOT = 0.02
UNKNOWN_SIZE = (1000, 1000)
LOOK = "check it with `dataset preview`"


def settle(listing: Listing, picture: Path) -> LabelledImage:
    """Boxes in pixels of the upright picture. Whatever is in doubt joins the listing's problems."""
    try:
        upright, orientation = _header(picture)
    except FileNotFoundError:
        message = f"{picture} is labelled but does not exist; restore it, or remove its labels."
        listing.fail("no-picture", listing.size_place if listing.format == "coco" else None, message)
        upright, orientation = listing.size or UNKNOWN_SIZE, 1
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        listing.fail("bad-picture", None, f"{picture} is damaged, too large or not a picture; replace or remove it.")
        upright, orientation = listing.size or UNKNOWN_SIZE, 1
    (drawn_width, drawn_height), turn = _drawn_on(listing, upright, orientation)

    width, height = upright
    boxes: list[Box] = []
    seen: set[Box] = set()
    for box, place in listing.boxes:
        x1, y1, x2, y2 = box.xyxy
        if x1 > x2 or y1 > y2:
            listing.warn("reversed", place, "the box's corners are the wrong way round; they are swapped.")
        x1, y1, x2, y2 = _upright((x1 / drawn_width, y1 / drawn_height, x2 / drawn_width, y2 / drawn_height), turn)
        if x1 == x2 or y1 == y2:
            listing.warn("no-area", place, "the box has no width or no height; it is left out.")
            continue
        if min(x2, y2) <= 0 or max(x1, y1) >= 1:
            listing.fail("outside", place, "the box lies outside the picture; mend or remove it.")
            continue
        if min(x1, y1) < -OVERSHOOT or max(x2, y2) > 1 + OVERSHOOT:
            listing.warn("clipped", place, "the box reaches beyond the picture; it is cut off at the edge.")
        xyxy = (
            round(max(x1, 0) * width, 4),
            round(max(y1, 0) * height, 4),
            round(min(x2, 1) * width, 4),
            round(min(y2, 1) * height, 4),
        )
        boxes.append(Box(box.name, xyxy, box.ignored))
        if boxes[-1] in seen:
            listing.warn("repeated", place, "the same box is listed twice; both are used, so remove one.")
        seen.add(boxes[-1])
    return LabelledImage(width, height, boxes)


def _header(picture: Path) -> tuple[Size, int]:
    """The upright size and the EXIF orientation, without decoding any pixels."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(picture) as image:
            (width, height), data = image.size, image.info.get("exif")
        exif = Image.Exif()
        try:
            exif.load(data or b"")
            orientation = exif.get(ExifTags.Base.Orientation, 1)
        except (SyntaxError, ValueError, OSError):  # the decoder, too, passes over damaged EXIF data
            orientation = 1
    if orientation not in TURNS:
        return (width, height), 1
    return (height, width) if TURNS[orientation][0] else (width, height), orientation


def _drawn_on(listing: Listing, upright: Size, orientation: int) -> tuple[Size, int]:
    """The size of the picture that the boxes were drawn on, and the orientation that they still have to be given."""
    stated, place, stored = listing.size, listing.size_place, upright[::-1]
    sideways = orientation >= 5 and stored != upright
    if orientation != 1 and listing.boxes and not (sideways and stated):
        listing.warn(
            "rotated", place, f"the picture has an EXIF rotation; boxes are taken as drawn upright, so {LOOK}."
        )
    if listing.format == "yolo":
        return (1, 1), 1
    if stated is None and listing.boxes:
        listing.warn("no-size", place, "the size is missing or 0; the picture's own is used.")
    if stated is None or stated == upright or not listing.boxes:
        return upright, 1

    told = "the size is given as {}x{}, but the picture is {}x{}".format(*stated, *upright)
    if _fits(listing, upright) and not _fits(listing, stated):
        listing.warn("size", place, f"{told}; the boxes fit only the picture's, which is used.")
        return upright, 1
    if sideways and _same_shape(stated, stored):
        listing.warn("rotated", place, f"{told} after its EXIF rotation; the boxes are turned with it, so {LOOK}.")
        return stated, orientation
    if _same_shape(stated, upright):
        listing.warn("size", place, f"{told}; the boxes are scaled to it, so {LOOK}.")
    else:
        listing.fail("size", place, f"{told}, so it was turned, cropped or squashed; restore it, or mend the size.")
    return stated, 1


def _fits(listing: Listing, size: Size) -> bool:
    width, height = (side * (1 + OVERSHOOT) for side in size)
    return all(max(box.xyxy[::2]) <= width and max(box.xyxy[1::2]) <= height for box, _ in listing.boxes)


def _same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < 0.02


def _upright(xyxy: Xyxy, orientation: int) -> Xyxy:
    """Turn a box that runs from 0 to 1, and put its corners in order."""
    x1, y1, x2, y2 = xyxy
    transposed, mirrored_x, mirrored_y = TURNS.get(orientation, (0, 0, 0))
    if transposed:
        x1, y1, x2, y2 = y1, x1, y2, x2
    if mirrored_x:
        x1, x2 = 1 - x1, 1 - x2
    if mirrored_y:
        y1, y2 = 1 - y1, 1 - y2
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
