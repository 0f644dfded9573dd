"""One image's boxes, from YOLO's text, Darknet's 2014 text or Pascal VOC's XML."""

import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from pycl_net.data.files import read_lines, reporting_errors
from pycl_net.errors import DataError

LARGEST_FILE = 1 << 24
MOST_CLASSES = 100_000
_OVERHANG = 0.1
"""How far beyond the edge, as a share of the image, a box is still a slip and not a mistake."""
_FORM = "write each box as `class centre_x centre_y width height`, in fractions of the image"


class Box(NamedTuple):
    """A class's number or name, and corners in fractions of the image."""

    label: int | str
    xyxy: tuple[float, float, float, float]
    place: str


def read(path: Path, size: tuple[int, int], encoding: str | None) -> list[Box]:
    with reporting_errors(path):
        if path.stat().st_size > LARGEST_FILE:
            raise DataError(f"{path} has over {LARGEST_FILE:,} bytes, the limit for labels")
    if path.suffix.lower() == ".xml":
        return _from_voc(path, size)
    lines = [(number, line) for number, line in read_lines(path, encoding) if line[0] != "#"]
    if lines and re.match(r"(?i)(class|label)", lines[0][1]):
        del lines[0]
    rows = [(f"{path}, line {number}", _numbers(line)) for number, line in lines]
    classless = all(row and len(row) == 4 and not any(x % 1 for x in row) for _, row in rows)
    return [_from_2014(*row, size) if classless else _from_yolo(*row) for row in rows]


def _numbers(line: str) -> list[float]:
    words = re.split(r"[\s;]+", line.partition("#")[0].strip(" \t;"))
    # Between spaces or semicolons, a comma within a number is its decimal mark.
    words = (
        [x.rstrip(",").replace(",", ".") for x in words] if len(words) > 1 else words[0].split(",")
    )
    try:
        numbers = [float(word) for word in words if word]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _around(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _from_yolo(place: str, numbers: list[float]) -> Box:
    if len(numbers) != 5:
        raise DataError(f"{place}: it is not five numbers; {_FORM}")
    label, *fractions = numbers
    if label % 1 or not 0 <= label < MOST_CLASSES:
        raise DataError(f"{place}: {label:g} is not a class; number the classes from 0")
    if max(fractions) > 1 + _OVERHANG:
        raise DataError(f"{place}: {max(fractions):g} is above 1, so it looks like pixels; {_FORM}")
    if min(fractions[:2]) < -_OVERHANG or min(fractions[2:]) < 0:
        raise DataError(f"{place}: {min(fractions):g} is negative; {_FORM}")
    return Box(int(label), _around(*fractions), place)


def _from_2014(place: str, numbers: list[float], size: tuple[int, int]) -> Box:
    x, y, width, height = (number / side for number, side in zip(numbers, size * 2, strict=True))
    if not all(-_OVERHANG <= each <= 1 + _OVERHANG for each in (x, y)) or min(width, height) < 0:
        raise DataError(f"{place}: the box lies outside its image of {size[0]}x{size[1]} pixels")
    return Box(0, _around(x, y, width, height), place)


class _NoDocumentType(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could expand without limit")


def _from_voc(path: Path, size: tuple[int, int]) -> list[Box]:
    try:
        with reporting_errors(path):
            parser = ElementTree.XMLParser(target=_NoDocumentType())
            root = ElementTree.fromstring(path.read_bytes().lstrip(), parser)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not Pascal VOC's XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise DataError(
            f"{path} is not Pascal VOC's XML: it starts with {root.tag}, not annotation"
        )

    def number(element: ElementTree.Element, name: str) -> float:
        found = _numbers(f"{element.findtext(name, '')} ;".replace(",", "."))
        return found[0] if len(found) == 1 else math.nan

    # The labels may have been drawn on a copy of another size.
    stated = number(root, "size/width"), number(root, "size/height")
    width, height = stated if stated[0] > 0 and stated[1] > 0 else size
    if (width - height) * (size[0] - size[1]) < 0:
        raise DataError(
            f"{path} is for an image of {width:g}x{height:g}, but upright it is "
            f"{size[0]}x{size[1]}; it was labelled without its EXIF rotation, so remove that"
        )
    boxes = []
    for count, element in enumerate(root.findall("object"), 1):
        place, name = f"{path}, object {count}", element.findtext("name", "").strip()
        left, top, right, bottom = (
            number(element, f"bndbox/{corner}") / side
            for corner, side in zip(
                ("xmin", "ymin", "xmax", "ymax"), (width, height) * 2, strict=True
            )
        )
        if not name or math.isnan(left + top + right + bottom):
            raise DataError(
                f"{place}: it needs a name, and a bndbox with xmin, ymin, xmax and ymax"
            )
        if min(left, top) > 1 + _OVERHANG or left > right or top > bottom:
            raise DataError(f"{place}: the box lies outside its image, or its corners are swapped")
        boxes.append(Box(name, (left, top, right, bottom), place))
    return boxes
