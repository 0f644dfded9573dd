# shellcheck shell=bash
# Sourced by tools/demo and tools/test, from the root of the checkout.

# Installs these Debian packages if that takes no password, else says how.
install_packages() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
    if command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq 2>/dev/null; then
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@" >&2
    else
        echo "Could not install $*. On Debian or Ubuntu: sudo apt-get install $*" >&2
        return 1
    fi
}

install_pocl() {
    install_packages pocl-opencl-icd gcc libc6-dev
}

# Makes and activates .venv, installs the package with these extras, and sees to a device.
set_up() {
    local extras=$1 python=${PYTHON:-python3}
    if [ ! -x .venv/bin/pip ]; then
        # Debian keeps this part of Python in a package of its own.
        "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
        "$python" -m venv .venv
    fi
    export PATH="$PWD/.venv/bin:$PATH"

    local installed=".venv/installed-$extras.toml"
    if ! cmp -s pyproject.toml "$installed"; then
        echo "Installing pycl-net[$extras] into .venv" >&2
        python -m pip install --quiet --disable-pip-version-check --editable ".[$extras]"
        cp pyproject.toml "$installed"
    fi

    # pip does this for an ordinary install. Without it, Python may compile all at every start.
    python -m compileall -q pycl_net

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
