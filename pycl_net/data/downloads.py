"""Fetch the files of a named data set into the user's cache, once, and check them."""

import logging
from collections.abc import Mapping
from pathlib import Path

from pycl_net.errors import DataError

_logger = logging.getLogger("pycl_net")


def download(name: str, address: str, checksums: Mapping[str, str]) -> Path:
    """Return a folder holding each file of `checksums`, fetching any that is absent or damaged."""
    import pooch

    folder = Path(pooch.os_cache("pycl-net")) / "data" / name

    def announce_and_fetch(url: str, target: str, _: object) -> None:
        _logger.info("Downloading %s to %s", url, folder)
        pooch.HTTPDownloader()(url, target, None)

    # pooch would announce each file too, on a handler of its own that callers cannot redirect.
    pooch.get_logger().setLevel(logging.WARNING)
    remedy = f"or put {', '.join(checksums)} in a folder and give it as --data-dir (data_dir=)"
    for file, checksum in checksums.items():
        url = address + file
        try:
            pooch.retrieve(url, checksum, file, folder, downloader=announce_and_fetch)
        except OSError as error:
            raise DataError(
                f"{url} could not be downloaded to {folder} ({error}); check the connection and "
                f"that the folder is writable, {remedy}"
            ) from error
        except ValueError as error:
            raise DataError(
                f"{url} arrived damaged, without the checksum {checksum}, and was discarded; "
                f"try again, {remedy}"
            ) from error
    return folder
