"""What was measured, the ratios that follow from it, and its file."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import pycl_net as pn
from benchmarks.contenders import OURS
from benchmarks.runner import Profile
from pycl_net.layers import Stack
from pycl_net.recipes.workloads import Workload


@dataclass(frozen=True)
class Timing:
    library: str
    setting: str
    description: str
    best_seconds: float
    median_seconds: float
    peak_bytes: int | None
    profile: Profile


class Pairing(NamedTuple):
    device: str
    peer: str


@dataclass(frozen=True)
class Result:
    workload: Workload
    timings: list[Timing]

    @property
    def convolutional(self) -> bool:
        kinds = pn.Convolution, pn.DepthwiseConvolution
        return any(isinstance(layer, kinds) for layer in Stack(self.workload.layers).layers)

    def ratios(self) -> dict[Pairing, float]:
        """How many times as fast each of our devices is as each peer at its best setting."""
        best: dict[str, float] = {}
        for peer in self.timings:
            if peer.library != OURS:
                best[peer.library] = min(peer.best_seconds, best.get(peer.library, float("inf")))
        return {
            Pairing(ours.setting, peer): seconds / ours.best_seconds
            for ours in self.timings
            if ours.library == OURS
            for peer, seconds in best.items()
        }


@dataclass(frozen=True)
class Report:
    mode: str
    results: list[Result]

    def pairings(self) -> list[Pairing]:
        """A peer may be missing from some of the results."""
        return list(dict.fromkeys(key for result in self.results for key in result.ratios()))

    def means(self) -> dict[Pairing, float]:
        """Geometric, over the convolutional workloads."""
        ratios = [result.ratios() for result in self.results if result.convolutional]
        pairings = [key for key in self.pairings() if ratios and all(key in x for x in ratios)]
        return {key: statistics.geometric_mean(each[key] for each in ratios) for key in pairings}

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = json.loads(path.read_text())
        results = [
            Result(Workload(**each["workload"]), [Timing(**timing) for timing in each["timings"]])
            for each in stored["results"]
        ]
        return cls(stored["mode"], results)
