# shellcheck shell=bash
# Sourced after background.sh, by the scripts that run the live tests.

# live_tests RIG_COMMAND: runs them on Ollama, and on the llama.cpp that this command of the rig starts.
# shellcheck disable=SC2154 # background.sh's serve sets $url
live_tests() {
  serve llama scripts/rig/rig "$1" granite @PORT@
  export TOOLJIG_LIVE_LLAMA=$url
  serve llama-smol scripts/rig/rig "$1" smol @PORT@
  export TOOLJIG_LIVE_LLAMA_SMOL=$url
  serve ollama scripts/rig/rig ollama @PORT@ granite smol
  export TOOLJIG_LIVE_OLLAMA=$url
  cargo test --locked --test proxy -- --ignored --skip browser --skip live::slow --test-threads 1
}
