"""Options that the commands share, and help that lists options under headings."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}

COUNT = click.IntRange(min=1)

version_option = click.version_option(package_name="pycl-net", message="pycl-net %(version)s")


def option(name: str, kind: Any, metavar: str | None, text: str, **more: Any) -> click.Option:
    return click.Option([name], type=kind, metavar=metavar, help=text, **more)


def listing(name: str, metavar: str, text: str) -> click.Option:
    """Items joined by commas. Giving it again adds to them."""
    return option(
        name, str, metavar, text, multiple=True, callback=lambda *given: ",".join(given[2]) or None
    )


def switch(name: str, text: str) -> click.Option:
    """It is None unless it is given."""
    return click.Option([name], is_flag=True, default=None, help=text)


INPUT_SHAPE = click.Option(
    ["--input", "shape"], metavar="CxHxW", help="The examples' shape, if the net does not say."
)
VIEWS = listing("--views", "LIST", "Average over mirror, corners or grid, or as in corners,mirror.")
DEVICE_OPTIONS = [
    option(
        "--device",
        str,
        "DEVICE",
        "cpu, gpu, a number from `pycl-net devices`, or part of a name. "
        "Default: the first GPU that works, else the CPU.",
    ),
    option("--gpu-index", int, "N", "That GPU, counted from 0."),
]


class SectionedCommand(click.Command):
    def __init__(
        self, *arguments: Any, sections: Mapping[str, list[click.Option]], **keywords: Any
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._sections = sections
        self.params += (entry for section in sections.values() for entry in section)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = [entry for section in self._sections.values() for entry in section]
        others = [
            entry
            for entry in self.get_params(ctx)
            if entry not in listed and isinstance(entry, click.Option)
        ]
        sections: dict[str, Sequence[click.Parameter]] = {**self._sections, "Other": others}
        for heading, section in sections.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [record for entry in section if (record := entry.get_help_record(ctx))]
                )
