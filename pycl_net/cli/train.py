"""`pycl-train`."""

from typing import Any

import click

from pycl_net.cli import deepcl, launching
from pycl_net.cli.data_options import given
from pycl_net.cli.options import CONTEXT, version_option
from pycl_net.cli.outcome import led_by_one, reporting
from pycl_net.cli.running import train
from pycl_net.cli.train_options import SECTIONS
from pycl_net.errors import SettingError
from pycl_net.recipes import Settings
from pycl_net.recipes.deepcl import TrainOptions
from pycl_net.recipes.notation import parse_indices


@click.command(
    "pycl-train",
    cls=deepcl.TwofoldCommand,
    kind=TrainOptions,
    instead=deepcl.train,
    sections=SECTIONS,
    context_settings=CONTEXT | {"allow_extra_args": True},
)
@version_option
def main(**options: Any) -> None:
    """Train a neural net, and save it.

    \b
      pycl-train --train photos/
      pycl-train --train photos/ --pretrained timm/resnet18.a1_in1k --report run.html
      pycl-train --train sales.csv --target price
      pycl-train --task detect --train images/train
      pycl-train --dataset mnist --netdef 8c5z-relu-mp2-10n
    """
    with reporting():
        for stray in click.get_current_context().args:
            raise SettingError(f"{stray} follows no option; give data as --train {stray}")
        team, settings = launching.join(), Settings(**given(options))
        if len(gpus := parse_indices(settings.gpu_index) or ()) > 1 and team.size == 1:
            launching.start_ranks(settings, len(gpus))
        with led_by_one(team):
            train(settings, team)


if __name__ == "__main__":
    main()
