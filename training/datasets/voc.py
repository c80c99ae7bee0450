"""One picture's Pascal VOC file, as LabelImg reads and writes it. `difficult` marks a region to ignore."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from engines.errors import one_line
from training.datasets.labels import Box, LabelledImage, class_name
from training.datasets.listing import Listing, flag, number, read_limited, stated_size

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def write_voc(file: Path, picture_name: str, image: LabelledImage, origin: str) -> None:
    root = _add(Element("annotation"), filename=picture_name)
    _add(SubElement(root, "source"), annotation=origin)
    _add(SubElement(root, "size"), width=image.width, height=image.height, depth=3)
    for box in image.boxes:
        entry = _add(SubElement(root, "object"), name=box.name, truncated=0, difficult=int(box.ignored))
        corners = (f"{value:.2f}".removesuffix(".00") for value in box.xyxy)
        _add(SubElement(entry, "bndbox"), **dict(zip(CORNERS, corners, strict=True)))
    ElementTree.indent(root)
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_suffix(".partial")
    ElementTree.ElementTree(root).write(partial, encoding="utf-8")
    partial.replace(file)


def read_voc(file: Path) -> Listing:
    listing = Listing(file, "voc")
    try:
        # A blank line before the XML declaration is an editor's doing, and would be a syntax error.
        data = read_limited(file)
        if not (document := data.lstrip()):
            return listing
        root = _parse(document, first_line=data.count(b"\n", 0, len(data) - len(document)))
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
    except (expat.ExpatError, ValueError, LookupError, OSError) as error:
        message = f"it is not valid Pascal VOC ({one_line(error)}); mend it, and save it as UTF-8."
        listing.fail("unreadable", getattr(error, "lineno", None), message)
        return listing

    listing.picture = (root.findtext("filename") or "").strip()
    listing.origin = (root.findtext("source/annotation") or "").strip()
    for entry in (*root.iterfind("size"), *root.iter("object")):
        line = int(entry.attrib["line"])
        try:
            if entry.tag == "size":
                listing.size_place = line
                listing.size = stated_size(_text(entry, "width"), _text(entry, "height"))
            else:
                listing.boxes.append((_box(entry), line))
        except ValueError as error:
            listing.fail("unreadable", line, f"in this <{entry.tag}>, {error}; mend it.")
    return listing


def _parse(document: bytes, first_line: int) -> Element:
    """ElementTree's own parser forgets the lines, so each element gets its line as an attribute."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(
        tag.rpartition(":")[2].lower(), {"line": str(first_line + parser.CurrentLineNumber)}
    )
    parser.EndElementHandler, parser.CharacterDataHandler, parser.buffer_text = builder.end, builder.data, True
    parser.Parse(document, True)
    return builder.close()


def _box(entry: Element) -> Box:
    corners = entry.find("bndbox")
    if corners is None:
        raise ValueError("<bndbox> is missing")
    if missing := [tag for tag in CORNERS if not _text(corners, tag)]:
        raise ValueError(f"<{missing[0]}> is missing")
    x1, y1, x2, y2 = (number(_text(corners, tag)) for tag in CORNERS)
    return Box(class_name(_text(entry, "name")), (x1, y1, x2, y2), flag(_text(entry, "difficult")))


def _text(parent: Element, tag: str) -> str:
    return (parent.findtext(tag) or "").strip()


def _add(parent: Element, **children: object) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
    return parent
