# shellcheck shell=bash
# Sourced by the scripts: checks for what they need, and says what to install. They all keep to macOS's bash 3.2.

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
      micromamba) advice="It fetches the model servers. Install it: 'brew install micromamba', or see https://mamba.readthedocs.io" ;;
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
