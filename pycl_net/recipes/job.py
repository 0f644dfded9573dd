"""A training run, from settings to a saved model."""

from collections.abc import Iterable

from pycl_net.recipes.defaults import choose_task, complete
from pycl_net.recipes.nets import make_net
from pycl_net.recipes.outputs import Outputs
from pycl_net.recipes.run import Run
from pycl_net.recipes.settings import Settings
from pycl_net.recipes.sources import Split, for_task, load_split
from pycl_net.training import Callback, Epoch


class Job:
    """Making one loads the data, completes the settings and refuses whatever cannot work.

    `data` is a training set and a validation set or None, in place of the settings' files.
    """

    def __init__(self, settings: Settings, data: Split | None = None) -> None:
        self.outputs = Outputs(settings)
        train, validate = load_split(settings, data)
        settings = choose_task(settings, train)
        self.train = for_task(train, settings.task, train)
        self.validate = validate and for_task(validate, settings.task, train)
        self.settings = settings = complete(settings, self.train)
        self.net = make_net(settings, self.train)
        self.net.adopt_classes(self.train)
        if self.validate is not None:
            self.net.check_data(self.validate)
        self._run = Run(settings, self.outputs, self.net, self.train, self.validate)
        self.trainer, self.epochs = self._run.trainer, self._run.epochs

    def run(self, callbacks: Iterable[Callback] = ()) -> list[Epoch]:
        """Train. Each epoch is saved and logged before `callbacks` hear of it."""
        return self._run(callbacks)
