# shellcheck shell=bash
# Sourced by every script: strict mode, the paths, and the CMake builds.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools
cores=$(nproc)
PATH=$tools/python/bin:$tools/go/bin:$tools/node/bin:$PATH:$tools/bin

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "$0" "$1" >&2
    exit "${2:-1}"
}

# Prints the comment at the top of the calling script, and exits with the given status.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$root/scripts/$(basename "$0")"
    exit "$1"
}

# build VARIANT [TARGET...], where VARIANT is release (in build/), dev, tsan or fuzz (in build/VARIANT/).
build() {
    local folder=$root/build/$1 options
    case $1 in
    release) folder=$root/build options=(-DCMAKE_BUILD_TYPE=Release) ;;
    dev) options=(-DCMAKE_BUILD_TYPE=Debug -DBASALT_SANITIZE=address -DBASALT_PAGE=ON) ;;
    tsan) options=(-DCMAKE_BUILD_TYPE=Debug -DBASALT_SANITIZE=thread) ;;
    fuzz) options=(-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS=-O1 -DBASALT_FUZZ=ON) ;;
    esac
    shift
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$folder" --log-level=WARNING --no-warn-unused-cli "${options[@]}" >/dev/null
    cmake --build "$folder" --parallel "$cores" --target "${@:-all}"
}
