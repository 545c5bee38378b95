# shellcheck shell=bash
# Sourced by the scripts, from the repository's root: runs jobs in the background, and stops them however the script ends.

logs=$(mktemp -d "${TMPDIR:-/tmp}/tooljig.XXXXXX")
jobs_started=

stop_jobs() {
  local status=$? job
  for job in $jobs_started; do stop "$job"; done
  if [ $status -eq 0 ] || [ -z "$(ls "$logs")" ]; then rm -r "$logs"; else echo "The logs are in $logs" >&2; fi
}
trap stop_jobs EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# start NAME COMMAND...: sets $pid. The job gets its own process group, so that its children stop with it.
start() {
  local name=$1
  shift
  set -m
  "$@" < /dev/null > "$logs/$name.log" 2>&1 &
  pid=$!
  set +m
  jobs_started="$jobs_started $pid"
}

# forget PID: the id of a job that has ended may go to another process.
forget() {
  jobs_started=$(echo "$jobs_started " | sed "s/ $1 / /")
}

# stop PID: ends a job and its children. llama.cpp b9222 can hang while it shuts down, so after 10 s they are killed.
stop() {
  local _
  kill -- "-$1" 2> /dev/null || true
  for _ in $(seq 50); do
    kill -0 "$1" 2> /dev/null || break
    sleep 0.2
  done
  kill -KILL -- "-$1" 2> /dev/null || true
  wait "$1" 2> /dev/null || true
  forget "$1"
}

# finish NAME PID: waits for a job that ends by itself.
finish() {
  local status=0
  wait "$2" || status=$?
  forget "$2"
  [ $status -eq 0 ] || job_failed "$1"
}

# serve NAME COMMAND...: starts a server with a free port in place of @PORT@, and sets $url once it answers.
serve() {
  local name=$1 port
  shift
  port=$(scripts/rig/rig port)
  start "$name" "${@//@PORT@/$port}"
  scripts/rig/rig wait "$port" "$pid" || job_failed "$name"
  # shellcheck disable=SC2034 # the caller reads it
  url=http://127.0.0.1:$port
}

job_failed() {
  tail -n 20 "$logs/$1.log" >&2
  exit 1
}
