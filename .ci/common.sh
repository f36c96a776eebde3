# Sourced by each script here. It leaves the shell in an empty folder, which holds a wheel of the project.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH # the wheel is what is tested
export CI=true NANOBRAIN_CACHE=$scratch/cache PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

debian() {
  if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" != $# ]; then
    local as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -o DPkg::Lock::Timeout=300 -y -qq --no-install-recommends "$@"
  fi
}

python3 -m venv tools
tools/bin/pip install --quiet packaging "pip>=25" # an older pip holds packages to the version of Python that runs it
tools/bin/pip wheel --quiet --no-deps "$root"
wheel=$(echo "$scratch"/nanobrain-*.whl)

# install_for PLATFORM PYTHON FOLDER
install_for() {
  tools/bin/python "$root/.ci/resolve.py" "$wheel" "$@"
}
