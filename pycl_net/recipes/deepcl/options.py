"""The `key=value` options of deepcl_train and deepcl_predict, with their defaults."""

import dataclasses
import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pycl_net.atomic import as_path
from pycl_net.checks import entry, real, settle, whole
from pycl_net.data.presets import DEEPCL_FILES
from pycl_net.errors import SettingError
from pycl_net.recipes.deepcl.updaters import UPDATERS
from pycl_net.runtime import Device


def _count(default: int, least: int, most: int = 2**31 - 1) -> Any:
    return dataclasses.field(default=default, metadata={"limits": (least, most)})


def _number(default: float, **limits: float) -> Any:
    return dataclasses.field(default=default, metadata={"bounds": limits})


def _choice(*names: str) -> Any:
    return dataclasses.field(default=names[0], metadata={"choices": names})


@dataclass(frozen=True)
class _Options:
    gpuindex: int = _count(-1, -1)
    batchsize: int = _count(128, 1)
    weightsfile: str = "weights.dat"

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value, about = field.name, getattr(self, field.name), field.metadata
            if "limits" in about:
                whole(name, value, *about["limits"])
            elif "bounds" in about:
                real(name, value, **about["bounds"])
            elif "choices" in about:
                entry(name, value.lower(), dict.fromkeys(about["choices"]))
                settle(self, **{name: value.lower()})

    def device(self) -> Device:
        return Device(gpu_index=None if self.gpuindex < 0 else self.gpuindex)


@dataclass(frozen=True)
class PredictOptions(_Options):
    inputfile: str = ""
    outputfile: str = ""
    outputlayer: int = _count(-1, -1)
    writelabels: int = _count(0, 0, 1)
    outputformat: str = _choice("text", "binary")


@dataclass(frozen=True)
class TrainOptions(_Options):
    dataset: str = _choice("", *DEEPCL_FILES)
    datadir: str = ""
    trainfile: str = ""
    validatefile: str = ""
    numtrain: int = _count(-1, -1)
    numtest: int = _count(-1, -1)
    numepochs: int = _count(12, 0)
    netdef: str = "rt2-8c5z-relu-mp2-16c5z-relu-mp3-150n-tanh-10n"
    loadweights: int = _count(0, 0, 1)
    writeweightsinterval: float = _number(0.0, least=0)
    normalization: str = _choice("stddev", "maxmin")
    normalizationnumstds: float = _number(2.0, above=0)
    normalizationexamples: int = _count(10_000, 1)
    weightsinitializer: str = _choice("original", "uniform")
    initialweights: float = _number(1.0, least=0)
    trainer: str = _choice(*UPDATERS)
    learningrate: float = _number(0.002, least=0)
    momentum: float = _number(0.0, least=0, below=1)
    weightdecay: float = _number(0.0, least=0, most=1)
    anneal: float = _number(1.0, above=0)
    rho: float = _number(0.9, least=0, most=1)
    multinet: int = _count(1, 0, 32)
    loadondemand: int = _count(0, 0, 1)
    filereadbatches: int = _count(50, 1)
    dumptimings: int = _count(0, 0, 1)
    seed: int = _count(-1, -1)
    """Not DeepCL's, whose seed is always the clock."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dataset:
            folder, train, validate = DEEPCL_FILES[self.dataset]
            settle(self, datadir=self.datadir or f"../data/{folder}")
            settle(self, trainfile=self.trainfile or train)
            settle(self, validatefile=self.validatefile or validate)
            settle(self, loadondemand=self.loadondemand or int(folder == "kgsgo"))
        if not self.trainfile:
            raise SettingError("there is nothing to train on; give dataset= or trainfile=")


Options = TypeVar("Options", PredictOptions, TrainOptions)


def defaults(kind: type[Options]) -> dict[str, Any]:
    return {field.name: field.default for field in dataclasses.fields(kind)}


def parse_options(kind: type[Options], arguments: Iterable[str]) -> Options:
    """As in DeepCL, the last of two values for one key counts."""
    known, given = defaults(kind), {}
    for argument in arguments:
        typed, equals, text = argument.partition("=")
        if not equals or typed.startswith("-"):
            raise SettingError(
                f"{argument} is not key=value; a command line is either all flags or all key=value"
            )
        if (key := typed.lower()) not in known:
            keys = difflib.get_close_matches(key, known) or known
            raise SettingError(f"there is no key {typed!r}; choose from {', '.join(keys)}")
        try:
            given[key] = type(known[key])(text)
        except ValueError:
            wanted = "a whole number" if isinstance(known[key], int) else "a number"
            raise SettingError(f"{argument}: {key} must be {wanted}") from None
    return kind(**given)


def data_file(name: str) -> Path:
    """NAME.gz stands in for a missing NAME."""
    path = as_path(name)
    zipped = Path(f"{path}.gz")
    return zipped if zipped.exists() and not path.exists() else path
