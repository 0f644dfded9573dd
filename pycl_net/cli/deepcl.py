"""`pycl-train` and `pycl-predict` with DeepCL's `key=value` options."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from pycl_net.cli import launching
from pycl_net.cli.options import SectionedCommand
from pycl_net.cli.outcome import reporting, tell
from pycl_net.cli.running import progress
from pycl_net.recipes import deepcl
from pycl_net.recipes.deepcl.options import defaults
from pycl_net.report.deepcl import Lines

_FAILURE = "Something went wrong"


def train(arguments: Sequence[str]) -> None:
    with reporting(_FAILURE):
        if launching.is_launched():
            launching.refuse("DeepCL's options are for one process; use flags to train on several")
        training = deepcl.Training(deepcl.parse_options(deepcl.TrainOptions, arguments))
        tell(f"Device: {training.net.device}")
        tell(f"The nearest native command, which also shuffles:\n  {training.native.command()}")
        lines = Lines(training)
        lines.introduce()
        with progress(training.options.numepochs, len(training.train)) as callbacks:
            training.run(lines, callbacks)


def predict(arguments: Sequence[str]) -> None:
    with reporting(_FAILURE):
        options = deepcl.parse_options(deepcl.PredictOptions, arguments)
        deepcl.predict(options, sys.stdin.buffer, sys.stdout.buffer)


class TwofoldCommand(SectionedCommand):
    """Hands a command line in DeepCL's style to `instead`, whose options are of this `kind`."""

    def __init__(
        self, *arguments: Any, kind: Any, instead: Callable[[Sequence[str]], None], **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._keys, self._instead = defaults(kind), instead

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self._is_deepcls(args) and not {*args} & {*ctx.help_option_names}:
            self._instead(args)
            ctx.exit()
        return super().parse_args(ctx, args)

    def _is_deepcls(self, arguments: Sequence[str]) -> bool:
        if not arguments:
            # deepcl_predict needs no options to read standard input.
            return "inputfile" in self._keys and Path(self._keys["weightsfile"]).is_file()
        keys = [
            found[1].lower()
            for before, argument in zip(["", *arguments], arguments, strict=False)
            if (found := re.match(r"(\w+)=", argument))
            # A flag's value may have an = in it, and so may a file's name.
            and not (re.fullmatch(r"--[\w-]+", before) or _exists(argument))
        ]
        return len(keys) == len(arguments) or any(key in self._keys for key in keys)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Or DeepCL's options, whose defaults are"):
            for key, default in self._keys.items():
                formatter.write_text(f"{key}={default}")


def _exists(text: str) -> bool:
    try:
        return Path(text).exists()
    except OSError:  # a long netdef is too long for a name
        return False
