"""Choose among the formats of nets: by content to read, and by suffix to write."""

from pathlib import Path

from pycl_net.formats.model_file import Model, read_model, write_model


def read(path: Path, input_shape: tuple[int, ...] | None = None) -> Model:  # noqa: ARG001
    """`input_shape` is for a file that does not say what it is."""
    return read_model(path)


def write(path: Path, model: Model) -> None:
    write_model(path, model)
