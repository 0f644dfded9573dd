"""Each epoch's figures as TensorBoard's events, which tensorboardX writes."""

import os

from pycl_net.atomic import as_path
from pycl_net.errors import SettingError
from pycl_net.training import Callback, Epoch, History


class TensorBoard(Callback):
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            import tensorboardX
        except ImportError:
            raise SettingError(
                "TensorBoard's files need tensorboardX; run `pip install tensorboardX`, "
                "or install pycl-net with its `tensorboard` extra"
            ) from None
        # tensorboardX would take a path such as s3:runs for an address.
        self._folder, self._open = as_path(folder).absolute(), tensorboardX.SummaryWriter
        if self._folder.exists() and not self._folder.is_dir():
            raise SettingError(f"--tensorboard {folder} is a file; name a folder")

    def on_start(self, history: History) -> None:
        self._writer = self._open(str(self._folder))
        # A kill may have come between the checkpoint and this file.
        for record in history[-1:]:
            self.on_epoch(record)

    def on_epoch(self, record: Epoch) -> None:
        for key, value in record.items():
            if isinstance(value, float):
                tag = key if key == "learning_rate" else "/".join(key.rsplit("_", 1)[::-1])
                self._writer.add_scalar(tag, value, record["epoch"])
        self._writer.flush()

    def on_finish(self) -> None:
        self._writer.close()
