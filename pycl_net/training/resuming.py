"""What a checkpoint holds of a run, and how a run takes that up again."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pycl_net.compiler import Floats
from pycl_net.errors import SaveError
from pycl_net.formats.model import Model, Position, Progress
from pycl_net.training.callbacks import History
from pycl_net.training.checkpoints import Checkpoints
from pycl_net.training.measuring import Watch

if TYPE_CHECKING:
    from pycl_net.training.trainer import Trainer

logger = logging.getLogger("pycl_net")

_BEST = "best/"
_NOTED = "earlier_epochs", "lowest", "seconds"


@dataclass
class Standing:
    """Where a run is.

    Attributes:
        earlier_epochs: Those of the trainer's earlier runs, which have had other shuffles.
        lowest: The least validation loss so far, which the `best` weights gave.
        seconds: What the unfinished epoch has taken.
    """

    position: Position
    earlier_epochs: int
    lowest: float = math.inf
    seconds: float = 0.0
    best: Mapping[str, Floats] | None = None
    history: History = field(default_factory=History)


@dataclass(frozen=True)
class Keeper:
    """`recipe` is all that must be the same for the run to be resumed."""

    checkpoints: Checkpoints
    trainer: Trainer
    train: Watch
    recipe: dict[str, str]

    def pack(self, model: Model, standing: Standing) -> Model:
        arrays, notes = self.trainer.state()
        arrays |= {_BEST + name: array for name, array in (standing.best or {}).items()}
        notes |= {
            **self.checkpoints.notes,
            **{name: getattr(standing, name) for name in _NOTED},
            "history": standing.history,
            "recipe": self.recipe,
            "seed": self.trainer.net.seed,
            "measurers": self._measurers(),
            "totals": self.train.state(),
        }
        return replace(model, position=standing.position, progress=Progress(arrays, notes))

    def save(self, checkpoint: Model) -> None:
        try:
            self.checkpoints.save(checkpoint)
        except SaveError as error:
            position = checkpoint.position or Position()
            epoch = position.epochs + bool(position.batches)
            raise SaveError(f"epoch {epoch} was not saved: {error}") from error

    def resume(self, stored: Model) -> Standing:
        assert stored.progress
        assert stored.position
        arrays, notes, position = stored.progress.arrays, stored.progress.notes, stored.position
        found, wanted, trainer = dict(notes["recipe"]), dict(self.recipe), self.trainer
        before, epochs = int(found["epochs"]), int(wanted["epochs"])
        if before < epochs:
            # A schedule may depend on the number of epochs.
            found |= {name: wanted[name] for name in ("epochs", "the schedule's factors")}
        if position.batches:
            name = "the training set's measurers"
            found[name], wanted[name] = str(notes["measurers"]), str(self._measurers())
        self.checkpoints.check(found, wanted)

        trainer.net.set_weights(stored.weights)
        trainer.restore(arrays, notes)
        trainer.epochs = notes["earlier_epochs"] + position.epochs
        self.train.restore(notes["totals"], round(position.score.examples))
        self.checkpoints.stored = None
        logger.info("Resuming %s %s", self.checkpoints.path, position)
        if position.epochs >= epochs:
            logger.info("All its epochs are done; ask for more than %d to train on", epochs)
        elif before < epochs:
            logger.info(
                "The run now has %d epochs in place of %d, and its schedule spans them all: "
                "the rate goes on from %.3g",
                epochs,
                before,
                trainer.rate(position.epochs / epochs),
            )
        best = {x.removeprefix(_BEST): array for x, array in arrays.items() if x.startswith(_BEST)}
        noted = {name: notes[name] for name in _NOTED}
        return Standing(position, **noted, best=best or None, history=History(notes["history"]))

    def _measurers(self) -> list[str]:
        return [type(measurer).__name__ for measurer in self.train.measurers]
