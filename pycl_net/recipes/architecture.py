"""A net for any shape of input."""

_WIDTHS = (32, 64, 96, 128)
_LARGEST_AREA = 64 * 64
"""Larger images are first shrunk by strides, since most of the work would be in the first stage."""
_LAST_SIDE = 4
_MANY_EXAMPLES = 10_000
_MOST_CELLS = 400


def choose_netdef(shape: tuple[int, int, int], examples: int, outputs: int) -> str:
    """Dense layers for feature vectors; else stages of convolutions that halve the image."""
    _, height, width = shape
    if height == width == 1:
        return f"2*({256 if examples >= _MANY_EXAMPLES else 128}n-relu)-{outputs}n"

    tokens: list[str] = []
    while height * width > _LARGEST_AREA:
        tokens.append(f"{32 if tokens else 16}c{_window(3, height, width)}zs2-bn-relu")
        height, width = (height + 1) // 2, (width + 1) // 2
    stage = 0
    while stage < 2 or max(height, width) > _LAST_SIDE:
        unit = f"{_WIDTHS[min(stage, len(_WIDTHS) - 1)]}c{_window(3, height, width)}z-bn-relu"
        tokens.append(f"2*({unit})" if stage else unit)
        if max(height, width) >= _LAST_SIDE:
            tokens.append(f"mp{_window(2, height, width, least=_LAST_SIDE)}")
            height, width = (side // 2 if side >= _LAST_SIDE else side for side in (height, width))
        stage += 1
    return "-".join([*tokens, f"{outputs}n"])


def choose_backbone(shape: tuple[int, int, int]) -> str:
    """For a detector: strides that leave a grid of at most 400 cells, or cells of 32 pixels."""
    halvings = next((n for n in (2, 3, 4) if shape[1] * shape[2] <= _MOST_CELLS * 4**n), 5)
    tokens = []
    for width in (16, 32, 64, 128, 128)[:halvings]:
        tokens += [f"{width}c3zs2-bn-leakyrelu", *["64c3z-bn-leakyrelu"] * (width == 64)]
    return "-".join([*tokens, "2*(128c3z-bn-leakyrelu)"])


def _window(size: int, height: int, width: int, least: int = 2) -> str:
    """A window that leaves alone an axis shorter than `least`."""
    rows, columns = (size if side >= least else 1 for side in (height, width))
    return str(rows) if rows == columns else f"{rows}x{columns}"
