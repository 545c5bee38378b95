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

# await NAME COMMAND...: repeats COMMAND until it succeeds. Fails if the job that was started last, NAME, ends first.
await() {
  local name=$1 deadline=$((SECONDS + 120))
  shift
  until "$@"; do
    if ! kill -0 "$pid" 2> /dev/null || [ $SECONDS -ge $deadline ]; then
      echo "Gave up waiting for $name: $*" >&2
      job_failed "$name"
    fi
    sleep 0.1
  done
}

# answers URL: whether an HTTP server replies there, with any status.
answers() {
  curl --silent --noproxy '*' --max-time 5 --output /dev/null "$1"
}

# start_on_port NAME COMMAND...: starts a job with a free port in place of @PORT@, and sets $port and $url.
start_on_port() {
  local name=$1
  shift
  port=$(scripts/rig/rig port)
  url=http://127.0.0.1:$port
  start "$name" "${@//@PORT@/$port}"
}

# serve NAME COMMAND...: the same for a model server, and waits until its model can answer.
serve() {
  start_on_port "$@"
  scripts/rig/rig wait "$port" "$pid" || job_failed "$1"
}

# serve_tooljig NAME COMMAND...: the same for a tooljig command, to which it adds --listen.
serve_tooljig() {
  start_on_port "$@" --listen 127.0.0.1:@PORT@
  await "$1" answers "$url/tooljig/health"
}

job_failed() {
  tail -n 20 "$logs/$1.log" >&2
  exit 1
}
