"""A run's `weightsfile`: what it restarts from, and what it saves."""

import logging

from pycl_net.atomic import set_aside, write_atomically
from pycl_net.errors import Error, NetError, SaveError
from pycl_net.formats import deepcl_netdef, deepcl_weights, model_file
from pycl_net.formats.model import Model
from pycl_net.layers import CrossEntropy, Layer, Normalization, Stack
from pycl_net.recipes.deepcl.options import TrainOptions
from pycl_net.recipes.outputs import checked_output

logger = logging.getLogger("pycl_net")


class WeightsFile:
    def __init__(self, options: TrainOptions) -> None:
        self._options, self.path = options, checked_output("weightsfile", options.weightsfile)
        self._replaceable = False
        """Whether the file holds an earlier state of this same run."""
        self._announced = False

    def load(self, layers: list[Layer], members: int) -> Model | None:
        """What it holds, if it is wanted. `layers` are those of a fresh start."""
        if not self._options.loadweights:
            return None
        if not self.path.exists():
            logger.info("There is no %s to load, so training starts afresh", self.path)
            return None
        stack = Stack(layers)
        if deepcl_weights.recognises(self.path):
            stored, normalization = deepcl_weights.read(self.path), layers[1]
            self._require(stored.layers == layers[2:], f"netdef={stored.netdef}")
            assert isinstance(normalization, Normalization)
            model = stored.model(stack.input_shape[1:], normalization)
        else:
            model = model_file.read_model(self.path)
            # Its own normalisation stands.
            theirs, ours = (
                deepcl_netdef.plain([x for x in each if not isinstance(x, Normalization)])
                for each in (model.layers, stack.layers)
            )
            fits = (
                theirs == ours and model.ensemble in (1, members) and model.loss == CrossEntropy()
            )
            self._require(fits, f"{model.ensemble} of {theirs}, with {model.loss}")
        self._replaceable = model.ensemble == members and model.position is not None
        return model if model.ensemble == members else model.repeated(members)

    def _require(self, fits: bool, held: str) -> None:
        if not fits:
            options = self._options
            raise NetError(
                f"{options.weightsfile} does not match the options, and was left alone; correct "
                f"them, or give another weightsfile\n  it holds: {held}\n  the options: "
                f"netdef={options.netdef} multinet={options.multinet}"
            )

    def save(self, model: Model) -> int:
        """Return the size of the file."""
        try:
            content = deepcl_weights.encode(model, spelled=self._options.netdef)
        except NetError as reason:
            content = model_file.encode(model)
            if not self._announced:
                logger.info("%s, so %s is in pycl_net's own", reason, self.path.name)
            self._announced = True
        try:
            if not self._replaceable:
                set_aside([self.path])
            write_atomically(self.path, *content)
        except (OSError, Error) as error:
            raise SaveError(f"the weights were not saved: {error}") from error
        self._replaceable = True
        return self.path.stat().st_size
