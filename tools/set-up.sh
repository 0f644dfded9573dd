# shellcheck shell=bash
# Sourced by tools/demo and tools/test, from the root of the checkout.

# Installs Debian's PoCL if that takes no password, else says how.
install_pocl() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
    if command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq 2>/dev/null; then
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends pocl-opencl-icd gcc libc6-dev
    else
        echo "Could not install PoCL. On Debian or Ubuntu: sudo apt-get install pocl-opencl-icd" >&2
        return 1
    fi
}

# Makes and activates .venv, installs the package with these extras, and sees to a device.
set_up() {
    local extras=$1
    [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
    export PATH="$PWD/.venv/bin:$PATH"

    local installed=".venv/installed-$extras.toml"
    if ! cmp -s pyproject.toml "$installed"; then
        echo "Installing pycl-net[$extras] into .venv" >&2
        python -m pip install --quiet --disable-pip-version-check --editable ".[$extras]"
        cp pyproject.toml "$installed"
    fi

    # Where pip has no runtime, as on Arm Linux, the system must supply one.
    check_device || { install_pocl && check_device; }
}

check_device() {
    python - <<'PYTHON'
import sys
from pycl_net.errors import DeviceError
from pycl_net.runtime import Device

try:
    Device()
except DeviceError as error:
    sys.exit(str(error))
PYTHON
}
