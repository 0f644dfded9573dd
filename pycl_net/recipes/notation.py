"""The short texts that stand for schedules, augmentation and lists of numbers."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pycl_net.checks import entry
from pycl_net.errors import SettingError
from pycl_net.recipes.settings import option
from pycl_net.training import Augmentation, schedules

SCHEDULES: dict[str, Callable[..., schedules.Schedule]] = {
    "constant": schedules.constant,
    "linear": schedules.linear,
    "exponential": schedules.exponential,
    "step": schedules.step,
    "anneal": schedules.anneal,
    "cosine": schedules.cosine,
    "one-cycle": schedules.one_cycle,
}
_AUGMENTATIONS = {name.replace("_", "-"): value for name, value in vars(Augmentation()).items()}


@contextmanager
def blaming(field: str, text: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise SettingError(f"{option(field)} {text}: {error}") from None


def number(text: str) -> float:
    """An int if it is written as one, since counts refuse floats."""
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise SettingError(f"{text!r} is not a number") from None


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d{1,9}(x\d{1,9}){0,2}", text, re.IGNORECASE):
        raise SettingError(f"--input {text}: give channels, height and width, as in 3x32x32")
    return tuple(map(int, text.lower().split("x")))


def parse_indices(given: str | int | None) -> list[int] | None:
    if given is not None and not re.fullmatch(r"-?\d{1,9}(, ?\d{1,9})*", str(given)):
        raise SettingError(f"--gpu-index {given}: give a number, or several as in 0,1")
    return None if given is None else [int(word) for word in str(given).split(",")]


def parse_schedule(text: str, epochs: int) -> schedules.Schedule:
    """From a name and any parameters, as in "step:250,4"."""
    with blaming("schedule", text):
        name, _, listed = text.partition(":")
        make = entry("schedule", name, SCHEDULES)
        values = [number(word) for word in listed.split(",")] if listed else []
        signature = inspect.signature(make)
        known = {"epochs": epochs} if "epochs" in signature.parameters else {}
        try:
            signature.bind(*values, **known)
        except TypeError:
            wanted = ",".join(word.upper() for word in signature.parameters if word not in known)
            raise SettingError(f"write it as {name}{':' * bool(wanted)}{wanted}") from None
        return make(*values, **known)


def parse_augmentation(text: str, shape: tuple[int, int, int]) -> Augmentation:
    """From "none", or a list such as "shift=2,flip", for examples of this shape."""
    if text == "none":
        return Augmentation()
    with blaming("augment", text):
        chosen: dict[str, Any] = {}
        for item in text.split(","):
            name, equals, value = item.strip().partition("=")
            is_switch = isinstance(entry("augmentation", name, _AUGMENTATIONS), bool)
            if is_switch == bool(equals):
                raise SettingError(f"write {name} alone" if is_switch else f"write {name}=NUMBER")
            if (field := name.replace("-", "_")) in chosen:
                raise SettingError(f"{name} is there twice; give it once")
            chosen[field] = is_switch or number(value)
        augmentation, (_, height, width) = Augmentation(**chosen), shape
        if height == width == 1:
            raise SettingError("the examples are feature vectors, not images; leave it out")
        if max(augmentation.shift, augmentation.cutout) >= max(height, width):
            raise SettingError(
                f"that can blank the whole {height}x{width} image; give fewer pixels"
            )
        return augmentation
