"""ONNX, to and from ordinary layers. Importing this needs the `onnx` extra."""

from pycl_net.formats.onnx.files import encode, read

__all__ = ["encode", "read"]
