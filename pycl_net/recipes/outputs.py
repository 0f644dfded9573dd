"""Where results may be written, without harm to the files that are already there."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pycl_net.atomic import CHECKPOINT, as_path, writable
from pycl_net.data import pictures
from pycl_net.data.readers import holds_data
from pycl_net.data.request import AnyPath
from pycl_net.errors import SettingError
from pycl_net.recipes.settings import Settings, option


def checked_output(role: str, given: AnyPath) -> Path:
    path = writable(role, given)
    # Judged by content, since a run also reads files that it was not given, such as labels.
    if path.exists() and holds_data(path):
        raise SettingError(f"{role} {given} is a data file; name a new file")
    return path


def output_paths(settings: Settings) -> dict[str, Path]:
    """Checked, by the names of their settings."""
    named = {name: getattr(settings, name) for name in ("output", "log", "report")}
    paths = {
        name: checked_output(option(name), given)
        for name, given in named.items()
        if given is not None
    }
    paths["checkpoint"] = checked_output("the checkpoint", f"{paths['output']}{CHECKPOINT}")
    inputs = settings.train, settings.labels, *settings.validation_paths
    taken = {as_path(each).resolve(): "the data" for each in inputs if each is not None}
    if settings.pretrained is not None and settings.resume:
        taken[as_path(settings.pretrained).resolve()] = "--pretrained, which --resume reads again,"
    for name, path in paths.items():
        if taken.setdefault(path, option(name)) != option(name):
            raise SettingError(
                f"{taken[path]} and {option(name)} are both {path}; give each its own file"
            )
    return paths


def output_folder(role: str, given: AnyPath) -> Path:
    folder = as_path(given)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SettingError(f"{role} {given} cannot be made a folder: {error.strerror}") from error
    return writable(role, folder / "any").parent


def picture_names(ending: str) -> Callable[[str], str]:
    """Gives each input a file name of its own, which the ending keeps apart from the user's."""
    seen: Counter[str] = Counter()

    def name(source: str) -> str:
        stem = Path(source).name.replace(":", "-")[-150:]
        stem = Path(stem).stem if pictures.has_image_suffix(stem) else stem
        seen[stem.casefold()] += 1
        count = seen[stem.casefold()]
        return f"{stem}{ending}" if count == 1 else f"{stem}~{count}{ending}"

    return name
