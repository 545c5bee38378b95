# shellcheck shell=bash
# Sourced by the scripts: finds or fetches what they need, or says what to install.
# The scripts all keep to macOS's bash 3.2.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tooljig
lib=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^set /s/^# \{0,1\}//p' "$0"
}

# need PROGRAM...
need() {
  local program advice
  for program; do
    command -v "$program" > /dev/null && continue
    case $program in
      cargo) advice="Install Rust 1.95 or later: https://rustup.rs" ;;
      cc) advice="Install a C compiler: 'apt install build-essential' or 'xcode-select --install'" ;;
      micromamba) advice="It fetches the servers that the scripts run. Install it: 'brew install micromamba', or see https://mamba.readthedocs.io" ;;
      python3) advice="Install Python 3: 'apt install python3 python3-venv' or 'brew install python'" ;;
      *) advice="Install it with your package manager." ;;
    esac
    die "$program is missing. $advice"
  done
}

# create_venv FOLDER REQUIREMENTS
create_venv() {
  need python3
  python3 -m venv --clear "$1" || die "Python's venv module is missing. Install it: 'apt install python3-venv'"
  "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2" ||
    die "pip could not install $2 with $(python3 --version). It may need a newer Python."
}

# cached_venv NAME REQUIREMENTS: sets $venv to a folder in the cache that has those packages.
cached_venv() {
  venv=$cache/$1
  cmp -s "$2" "$venv/installed.txt" && return
  create_venv "$venv" "$2"
  cp "$2" "$venv/installed.txt"
}

# need_or_fetch PROGRAM PACKAGE: if PROGRAM is not on PATH, installs PACKAGE in the cache and adds it to PATH.
need_or_fetch() {
  local prefix=$cache/programs/$1
  command -v "$1" > /dev/null && return
  if [ ! -x "$prefix/bin/$1" ]; then
    need micromamba
    echo "Installing $2 from conda-forge into $prefix" >&2
    micromamba create -y -q -p "$prefix" -c conda-forge "$2" >&2
  fi
  PATH=$PATH:$prefix/bin
}

# need_or_apt PROGRAM PACKAGE...: if PROGRAM is not on PATH, has root install the packages, and tells anyone else to.
need_or_apt() {
  command -v "$1" > /dev/null && return
  if [ "$(id -u)" != 0 ] || ! command -v apt-get > /dev/null; then die "$1 is missing. Install it: 'apt install ${*:2}'"; fi
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends "${@:2}" > /dev/null
}

# absolute PATH
absolute() {
  case $1 in /*) echo "$1" ;; *) echo "$PWD/$1" ;; esac
}

# Sets $binary to TOOLJIG_BINARY, or else to the place of the debug build. Call it before changing directory.
# It then unsets every TOOLJIG_ variable and sets TOOLJIG_NO_CONFIG, so that the caller's settings do not reach the
# proxy under test.
find_binary() {
  if [ -n "${TOOLJIG_BINARY:-}" ]; then
    binary=$(absolute "$TOOLJIG_BINARY") must_build=false
    [ -x "$binary" ] || die "TOOLJIG_BINARY names $binary, which is not a program"
  else
    need cargo cc
    binary=$(absolute "${CARGO_TARGET_DIR:-${lib%/scripts/lib}/target}/debug/tooljig") must_build=true
  fi
  local name
  for name in ${!TOOLJIG_*}; do unset "$name"; done
  export TOOLJIG_NO_CONFIG=1
}

# Makes the debug build, unless find_binary was given a binary.
build_binary() {
  ! $must_build || cargo build --locked --manifest-path "$lib/../../Cargo.toml" --target-dir "${binary%/debug/tooljig}"
}
