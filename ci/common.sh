# Sourced by the scripts in ci/ and .ci/, which it moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export WEFT_VENV=${WEFT_VENV:-$PWD/.venv}
python=$WEFT_VENV/bin/python

# build FOLDER [CMAKE OPTION]...   Shows its output only if it fails.
build() {
    local folder=$1 log
    shift
    echo "Building in $folder" >&2
    [ -f "$folder/CMakeCache.txt" ] || set -- -G Ninja "$@"
    if ! log=$({ cmake -B "$folder" -DWEFT_PYTHON="$python" "$@" && cmake --build "$folder" -j "$(nproc)"; } 2>&1); then
        echo "$log" >&2
        return 1
    fi
}
