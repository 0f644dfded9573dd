"""The netdef language: DeepCL's, with today's layers added."""

import functools
import re
from collections.abc import Callable
from typing import Any

import lark

from pycl_net.errors import Error, NetError, SettingError
from pycl_net.graph import Node
from pycl_net.layers.activations import ACTIVATIONS, Activation
from pycl_net.layers.base import Layer
from pycl_net.layers.branches import Residual
from pycl_net.layers.spatial import AveragePool, GlobalAveragePool, MaxPool, Upsample
from pycl_net.layers.stack import MOST_LAYERS
from pycl_net.layers.stochastic import Dropout, RandomPatch, RandomTranslation
from pycl_net.layers.weighted import BatchNorm, Convolution, Dense, DepthwiseConvolution

LONGEST_TEXT = 50_000
DEEPEST_NESTING = 32

_GRAMMAR = r"""
sequence: _item ("-" _item)*
_item: repeat | block | token | "(" sequence ")"
repeat: WORD "*" _item
block: WORD "(" sequence ")"
token: WORD ("{" (WORD ("," WORD)*)? "}")?
WORD: /[\w.=]+/
%ignore /\s+/
"""

Fields = dict[str, Any]
_NUMBER = r"[0-9]{1,9}"
_WINDOW = rf"(?P<rows>{_NUMBER})(x(?P<columns>{_NUMBER}))?(?P<z>z)?(s(?P<stride>{_NUMBER}))?"


def _geometry(fields: Fields) -> Fields:
    size: tuple[int, int] = fields["rows"], fields["columns" if "columns" in fields else "rows"]
    geometry: Fields = {"size": size}
    if "stride" in fields:
        geometry["stride"] = fields["stride"]
    if "z" in fields:
        if not size[0] % 2 == size[1] % 2 == 1:
            raise NetError("z pads by half the window, so its size must be odd")
        geometry["padding"] = size[0] // 2, size[1] // 2
    return geometry


_WEIGHTED: dict[str, Callable[[Fields, bool], Layer]] = {
    rf"(?P<filters>{_NUMBER})c{_WINDOW}(g(?P<groups>{_NUMBER}))?": lambda fields, bias: Convolution(
        fields["filters"], **_geometry(fields), groups=fields.get("groups", 1), bias=bias
    ),
    rf"dw{_WINDOW}": lambda fields, bias: DepthwiseConvolution(**_geometry(fields), bias=bias),
    rf"(?P<outputs>{_NUMBER})n": lambda fields, bias: Dense(fields["outputs"], bias),
}
_PLAIN: dict[str, Callable[[Fields], Layer]] = {
    rf"mp{_WINDOW}": lambda fields: MaxPool(**_geometry(fields)),
    rf"ap{_WINDOW}": lambda fields: AveragePool(**_geometry(fields)),
    "gap": lambda _: GlobalAveragePool(),
    "bn": lambda _: BatchNorm(),
    "drop": lambda _: Dropout(0.5, rescale=False),
    r"drop(?P<rate>[0-9]{0,9}\.?[0-9]{1,20})": lambda fields: Dropout(float(fields["rate"])),
    rf"up(?P<factor>{_NUMBER})": lambda fields: Upsample(fields["factor"]),
    rf"rt(?P<distance>{_NUMBER})": lambda fields: RandomTranslation(fields["distance"]),
    rf"rp(?P<size>{_NUMBER})": lambda fields: RandomPatch(fields["size"]),
}
_BUILT_IN = (*ACTIVATIONS, *_WEIGHTED, *_PLAIN, "nobias", "z", "padzeros")
_EXAMPLES = "32c3z, 32c3zs2g4, dw3z, 10n, mp2, ap2, gap, bn, drop0.2, up2, rt2, rp24, res(...)"


def netdef(text: str) -> list[Layer]:
    """The layers that a netdef such as "8c5z-relu-mp2-10n" stands for."""
    if not isinstance(text, str) or not text.strip():
        raise NetError(f"the netdef is {text!r}; give layers joined by -, as in 8c5z-relu-mp2-10n")
    if len(text) > LONGEST_TEXT:
        raise NetError(f"the netdef has {len(text):,} characters; the limit is {LONGEST_TEXT:,}")
    reader = _Reader(text)
    try:
        return reader.read(_parser().parse(text), 0)[0]
    except lark.UnexpectedToken as error:
        if error.token.type == "$END":
            raise reader.error(
                len(text), 1, "it ends too early; finish the layer or close the bracket"
            ) from None
        raise reader.at(error.token, f"{error.token.value!r} does not belong here") from None
    except lark.UnexpectedCharacters as error:
        raise reader.error(
            error.pos_in_stream or 0, 1, f"{error.char!r} does not belong here"
        ) from None


def register_activation(name: str, formula: Callable[[Node], Node]) -> None:
    """Make a formula in `pycl_net.graph` operations usable in netdefs, layers and model files."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise SettingError(f"{name!r} cannot name an activation; use lower-case letters and digits")
    if any(re.fullmatch(pattern, name) for pattern in _BUILT_IN):
        raise SettingError(f"{name!r} is built-in already; choose another name")
    ACTIVATIONS[name] = formula


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="sequence", parser="lalr", lexer="basic")


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text

    def error(self, start: int, length: int, problem: str) -> NetError:
        first = max(0, start - 40)
        excerpt = re.sub(r"\s", " ", self._text[first : start + 40])
        marker = " " * (start - first) + "^" * min(length, 40)
        return NetError(f"netdef, character {start + 1}: {problem}\n  {excerpt}\n  {marker}")

    def at(self, word: lark.Token, problem: str) -> NetError:
        return self.error(word.start_pos or 0, len(word), problem)

    def read(self, tree: Any, depth: int) -> tuple[list[Layer], int]:
        """The layers, and how many they come to once blocks are spelled out."""
        if depth > 2 * DEEPEST_NESTING:
            raise NetError(f"the netdef nests more than {DEEPEST_NESTING} deep")
        if tree.data == "token":
            layers = self._token(*tree.children)
            return layers, len(layers)
        if tree.data == "sequence":
            layers, total = [], 0
            for child in tree.children:
                more, count = self.read(child, depth + 1)
                layers += more
                total = _limited(total + count)
            return layers, total
        word, body = tree.children
        layers, count = self.read(body, depth + 1)
        if tree.data == "block":
            if word.lower() != "res":
                raise self.at(
                    word, f"{word.value!r} cannot take brackets; write res(...) or 2*(...)"
                )
            return [Residual(layers)], count + 1
        if not re.fullmatch(_NUMBER, word) or int(word) == 0:
            raise self.at(
                word, f"{word.value!r} is not a number of repeats from 1 to {MOST_LAYERS}"
            )
        total = _limited(count * int(word))
        return layers * int(word), total

    def _token(self, word: lark.Token, *options: lark.Token) -> list[Layer]:
        try:
            for pattern, weighted in _WEIGHTED.items():
                if (fields := _match(pattern, word)) is not None:
                    return self._weighted(weighted, fields, options)
            if options:
                raise NetError("only convolutions and dense layers take options")
            for pattern, plain in _PLAIN.items():
                if (fields := _match(pattern, word)) is not None:
                    return [plain(fields)]
            if word.lower() in ACTIVATIONS:
                return [Activation(word.lower())]
            raise NetError(
                f"this is no layer; layers look like {_EXAMPLES}, or {', '.join(ACTIVATIONS)}"
            )
        except Error as error:
            raise self.at(word, f"{word.value!r}: {error}") from None

    def _weighted(
        self, make: Callable[[Fields, bool], Layer], fields: Fields, options: tuple[lark.Token, ...]
    ) -> list[Layer]:
        bias, after = True, []
        for option in (option.lower() for option in options):
            if option in ACTIVATIONS:
                after.append(Activation(option))
            elif option == "nobias":
                bias = False
            elif option in ("z", "padzeros") and "rows" in fields:
                fields["z"] = "z"
            else:
                raise NetError(
                    f"{option!r} is not an option; use nobias, an activation, or z on a convolution"
                )
        return [make(fields, bias), *after]


def _match(pattern: str, word: str) -> Fields | None:
    match = re.fullmatch(pattern, word.lower())
    if match is None:
        return None
    found = {name: text for name, text in match.groupdict().items() if text is not None}
    return {name: int(text) if text.isdigit() else text for name, text in found.items()}


def _limited(count: int) -> int:
    if count > MOST_LAYERS:
        raise NetError(f"the netdef comes to more than {MOST_LAYERS} layers, which is the limit")
    return count
