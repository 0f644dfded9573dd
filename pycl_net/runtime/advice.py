"""What to install, on this system, to get a working device."""

import platform
import shutil

_CPU_EXTRA = 'install pycl-net with its cpu extra: pip install ".[cpu]" in the project\'s folder'
_CONDA_POCL = "conda install -c conda-forge pocl"
_SYSTEM_POCL = {
    "apt-get": "sudo apt-get install pocl-opencl-icd",
    "dnf": "sudo dnf install pocl",
    "pacman": "sudo pacman -S pocl",
}


def installation_advice() -> str:
    system = platform.system()
    if system == "Darwin":
        return (
            "macOS supplies the driver for its GPU. To use the CPU, "
            f"install PoCL and pyopencl from conda-forge: {_CONDA_POCL} pyopencl"
        )

    remedies = []
    if platform.machine().lower() in ("x86_64", "amd64"):
        remedies.append(_CPU_EXTRA)
    if system == "Linux":
        commands = (command for tool, command in _SYSTEM_POCL.items() if shutil.which(tool))
        remedies.append(f"install PoCL: {next(commands, f'{_CONDA_POCL} pyopencl')}")
    advice = "To use a GPU, install its maker's OpenCL driver."
    if system == "Linux":
        advice += " Mesa's rusticl lists a GPU only if RUSTICL_ENABLE names its driver."
    if system == "Windows":
        advice += " An administrator's process cannot see a runtime that pip installed."
    if remedies:
        advice += f" To use the CPU, {'; or '.join(remedies)}"
    return advice
