"""Give each listing its picture."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from training.datasets.layout import PictureIndex, stem_of
from training.datasets.listing import Listing


@dataclass(frozen=True, slots=True)
class Pairs:
    """`strays` have no picture of their own, and each says why among its problems."""

    by_picture: dict[str, Listing]
    strays: list[Listing]


def pair_files(listings: dict[str, Listing], pictures: Sequence[str]) -> Pairs:
    """VOC and YOLO files, by their names in the set. A file's own name counts for more than the one inside it."""
    index, pairs = PictureIndex(pictures), Pairs({}, [])
    # LabelImg, too, opens the XML file of a picture that has both.
    ordered = sorted(listings.items(), key=lambda item: item[1].format != "voc")
    unplaced = []
    for name, listing in ordered:
        if found := index.in_place(stem_of(name)):
            named = [each for each in found if len(found) > 1 and each in index.anywhere(listing.picture)]
            _claim(pairs, listing, named or found)
        else:
            unplaced.append((name, listing))
    placed = set(pairs.by_picture)
    for name, listing in unplaced:
        found = index.anywhere(stem_of(name)) or index.anywhere(listing.picture)
        if free := [each for each in found if each not in placed]:
            _claim(pairs, listing, free)
        elif listing.format == "yolo" and listing.problems and not listing.boxes:
            continue  # other text, such as a README or Darknet's list of pictures
        elif not pictures:
            pairs.by_picture[f"{stem_of(name)}.jpg"] = listing
        else:
            listing.problems.clear()
            listing.warn("no-picture", None, "no picture has this file's name, so its boxes are not used.")
            pairs.strays.append(listing)
    return pairs


def pair_entries(listings: Sequence[Listing], labels: Path, folder: Path, pictures: Sequence[str]) -> Pairs:
    """COCO's entries. A picture that isn't where its file says is looked for in the whole set."""
    index, pairs, known = PictureIndex(pictures), Pairs({}, []), set(pictures)
    homes = {file: file.parent.relative_to(labels).as_posix() for file in {each.file for each in listings}}
    for listing in listings:
        name = posixpath.normpath(posixpath.join(homes[listing.file], listing.picture.replace("\\", "/")))
        if name in known or (folder / name).is_file():
            found = [name]
        else:
            found = index.in_place(name) or index.in_place(listing.picture) or index.anywhere(name)
            # COCO's own layout: annotations/instances_val.json is for val/.
            own = [each for each in found if listing.file.stem.endswith(Path(each).parent.name or "/")]
            found = own or found or [name]
        _claim(pairs, listing, found)
    return pairs


def _claim(pairs: Pairs, listing: Listing, found: Sequence[str]) -> None:
    picture, place = found[0], listing.size_place if listing.format == "coco" else None
    if len(found) > 1:
        listing.fail("two-pictures", place, f"it could be for {picture} or {found[1]}; rename or remove one of them.")
    owner = pairs.by_picture.setdefault(picture, listing)
    if owner is listing:
        return
    if owner.format != listing.format:
        listing.problems.clear()
        listing.warn("two-labels", place, f"{owner.file} is for the same picture, and is used instead.")
        pairs.strays.append(listing)
    else:
        owner.problems += listing.problems
        owner.fail("two-labels", None, f"{picture} is labelled a second time in {listing.file}; remove one of the two.")
