# Sourced by the other scripts. Gets uv if it is missing, and defines `install_python_packages`.

root=$(cd "$(dirname "$0")/.." && pwd)
venv=${UV_PROJECT_ENVIRONMENT:-$root/.venv}
PATH=$venv/bin:$PATH:$root/.tools/bin:$root/.tools/uv/bin
unset PYTHONDONTWRITEBYTECODE  # uv installs no bytecode, and without it every start takes seconds longer

if ! uv --version >/dev/null 2>&1; then
    python=$(command -v python3 || command -v python) || { echo "Python is not installed." >&2; exit 1; }
    echo "Installing uv into $root/.tools" >&2
    if ! { "$python" -m venv "$root/.tools/uv" && "$root/.tools/uv/bin/pip" install --quiet uv; } &&
        ! "$python" -m pip install --quiet --upgrade --target "$root/.tools/uv" uv; then
        echo "Could not install uv. It needs a network, and pip (on Debian and Ubuntu: python3-venv)." >&2
        exit 1
    fi
    PATH=$root/.tools/uv/bin:$PATH
fi

sync_options() {
    printf %s --inexact
    # After scripts/use-gpu, the CPU build must not be written over the GPU one.
    if uv pip show --quiet --python "$venv" onnxruntime-gpu >/dev/null 2>&1; then
        printf %s " --no-install-package onnxruntime"
    fi
}

# Takes the options of `uv sync`. Needs no network when everything is in place.
install_python_packages() {
    uv sync --project "$root" $(sync_options) "$@"
}
