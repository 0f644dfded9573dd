"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import uuid
from pathlib import Path

from pycl_net.errors import Error


def write_atomically(path: Path, content: bytes) -> None:
    # Renaming over a link would replace the link, not the file it stands for.
    target = path.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with temporary.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise Error(f"{path} cannot be written: {error.strerror}") from error
    finally:
        if temporary.exists():
            temporary.unlink()
