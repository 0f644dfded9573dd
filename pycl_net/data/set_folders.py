"""Tell the folders of sets, such as train and test, from those of classes."""

import logging
import re
from pathlib import Path

from pycl_net.data import naming
from pycl_net.data.listing import subfolders
from pycl_net.errors import DataError

logger = logging.getLogger("pycl_net")

_FILLERS = r"(data)?sets?|data|images?|imgs?|\d+"
_ROLES = {"train": "train(ing)?", "validate": "val(id(ate|ation)?)?|dev|eval", "test": "test(ing)?"}


def _role(name: str) -> tuple[str | None, tuple[str, ...]]:
    """And the other words that mean something, such as those that seg_train and seg_test share."""
    words = naming.parts(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    words = tuple(word for word in words if not re.fullmatch(_FILLERS, word))
    for place, word in enumerate(words):
        for role, pattern in _ROLES.items():
            if re.fullmatch(f"({pattern})({_FILLERS})?", word):
                return role, words[:place] + words[place + 1 :]
    return None, words


def is_wrapper(name: str) -> bool:
    """Whether the name says what a set is for, or nothing at all."""
    role, rest = _role(name)
    return bool(role) or not (name.isdigit() or rest)


def find(folder: Path) -> dict[str, Path]:
    """The folders to train, validate and test on, if this holds those and not classes."""
    inside = subfolders(folder)
    families: dict[tuple[str, ...], dict[str, list[Path]]] = {}
    for each in inside:
        role, rest = _role(each.name)
        if role:
            families.setdefault(rest, {}).setdefault(role, []).append(each)
    for rest, family in sorted(families.items()):
        if "train" not in family:
            continue
        # Beside cars and buses, trains are a class. So are train tracks and test tracks.
        alone = sum(map(len, family.values())) == len(inside)
        if len(family) > 1 and (alone or not rest or subfolders(family["train"][0])):
            return {role: _chosen(role, each) for role, each in family.items()}
        if len(inside) == 1 and not rest:
            return {"train": inside[0]}
    wrapped = inside if len(inside) == 1 else [x for x in inside if x.name.lower() == "images"]
    return find(wrapped[0]) if wrapped and not wrapped[0].is_symlink() else {}


def _chosen(role: str, folders: list[Path]) -> Path:
    first, *others = sorted(folders, key=lambda each: len(each.name))
    if others and role == "train" and len(others[0].name) == len(first.name):
        names = naming.listed([each.name for each in folders])
        raise DataError(f"{first.parent} has several sets to train on, {names}; give one of them")
    for other in others:
        logger.info("%s is left out, since %s is the set to %s on", other, first.name, role)
    return first


def refuse_among(classes: list[Path]) -> None:
    """Taken for a class, a set that was held out would be trained on."""
    below = {naming.folded(x.name): {naming.folded(y.name) for y in subfolders(x)} for x in classes}
    for each in classes:
        inner = below[naming.folded(each.name)]
        # Person 3 may have the sessions 1 and 2, but then so have persons 1 and 2.
        if inner and all(name in below and not below[name] & inner for name in inner):
            raise DataError(
                f"{each} has folders named after the classes beside it, so it looks like a set "
                f"of its own; move it out of {each.parent}, and give it as --validate"
            )
