#!/usr/bin/env bash
# Takes the measurements of docs/benchmarks.md, each on a server of its own on loopback, in a temporary folder.
# Usage: measure.sh [fleet] [prometheus] [victoria] [rules] [baseline]. Without a name it takes the first four. The environment sets:
: "${HOSTS:=1250}" "${GPUS:=8}"
: "${FOR:=5m}"      # how long fleet, prometheus and victoria send
: "${BACKFILL:=1h}" # how much telemetry the rules get
: "${SERVE:=}"      # more flags for gpudyno serve
: "${LOAD:=}"       # more flags for gpudyno-load
: "${PORT:=17600}"  # this port and the next must be free
: "${BASELINE:=}"   # for baseline: a folder with gpudyno and gpudyno-load of an earlier release
: "${BIN:=$(dirname "$0")/../bin}"
set -euo pipefail
unset GPUDYNO_HUB GPUDYNO_TOKEN GPUDYNO_NATS GPUDYNO_NATS_ADVERTISE GPUDYNO_WEBHOOK GPUDYNO_LAKE GPUDYNO_TRINO

work=$(mktemp -d)
data=$work/data url=http://127.0.0.1:$PORT pid=
trap 'stop; rm -rf "$work"' EXIT

listening() { (: <>"/dev/tcp/127.0.0.1/$PORT") 2>/dev/null; }

# start COMMAND... runs a server on an empty folder, and waits until it listens.
start() {
  if listening; then echo "port $PORT is in use; set PORT" >&2 && exit 1; fi
  rm -rf "$data"
  "$@" 2>"$work/log" &
  pid=$!
  until listening; do
    kill -0 "$pid" 2>/dev/null || { pid= && cat "$work/log" >&2 && exit 1; }
    sleep 0.1
  done
}

stop() {
  [ -n "$pid" ] || return 0
  kill "$pid" || true
  wait "$pid" || echo "the server exited with status $?"
  pid=
  grep -iE 'warn|error|fatal|^gpudyno:' "$work/log" | tail -n 20 || true
}

# shellcheck disable=SC2086 # SERVE and LOAD are lists of words
hub() { start "$BIN/gpudyno" serve --data "$data" --listen "127.0.0.1:$PORT" "$@" $SERVE; }
# shellcheck disable=SC2086
load() { "$BIN/gpudyno-load" --hosts "$HOSTS" --gpus "$GPUS" --hub-pid "$pid" "$@" $LOAD | tee "$work/out"; }

# disk WHEN prints the size of each part of the data folder, over the samples of the last load.
disk() {
  (cd "$data" && du -sb -- *) | awk -v when="$1" -v samples="$(awk '/^sent:/ { print $2 }' "$work/out")" \
    '$1 > 1e5 { printf "disk %s: %s has %.1f MB, %.1f bytes a sample\n", when, $2, $1 / 1e6, $1 / samples }'
}

fleet() {
  echo "== A fleet, with a dashboard and the hub's own checks"
  hub
  load --hub "$url" --for "$FOR"
  "$BIN/gpudyno" sql --hub "$url" 'SELECT rule, count(*) AS open FROM findings WHERE closed IS NULL GROUP BY rule ORDER BY rule'
  stop
}

# baseline gives each hub the load of its own release's agents.
baseline() {
  local folder costs=()
  for folder in "$BASELINE" "$BIN"; do
    echo "== The hub in $folder"
    BIN=$folder fleet
    costs+=("$(sed -nE 's/^receiver.* ([0-9.]+) µs of CPU a sample.*/\1/p' "$work/out")")
  done
  awk -v before="${costs[0]}" -v now="${costs[1]}" 'BEGIN { printf "CPU a sample: %.2f of the baseline\n", now / before }'
}

prometheus() {
  echo "== Remote write of dcgm-exporter's series every 15 s, with a dashboard and the hub's own checks"
  hub
  load --hub "$url" --remote-write 8 --interval 15s --poll 1s --for "$FOR"
  stop
}

victoria() {
  echo "== gpudyno, with no queries"
  hub --check-every 0
  load --hub "$url" --for "$FOR" --poll 0 --dashboard 0
  stop
  disk "at the end"
  # A backup moves all rows to the archive.
  "$BIN/gpudyno" backup --data "$data" "$work/backup" >/dev/null
  rm -rf "$work/backup"
  disk "once archived"
  for format in influx remote-write; do
    echo "== VictoriaMetrics, $format"
    start victoria-metrics -storageDataPath "$data" -httpListenAddr "127.0.0.1:$PORT" -loggerLevel WARN
    load --victoria "$url" --victoria-format "$format" --for "$FOR"
    stop
  done
}

rules() {
  local hosts TIMEFORMAT='analyze: %R s'
  for hosts in $((HOSTS / 10)) "$HOSTS"; do
    echo "== The fleet's rules over $BACKFILL of $hosts hosts"
    hub --check-every 0
    load --hub "$url" --hosts "$hosts" --backfill "$BACKFILL"
    # The first samples are older than BACKFILL by now, and the hub holds no others.
    for _ in 1 2 3; do time "$BIN/gpudyno" analyze --hub "$url" --since 24h --format json >"$work/report"; done 2>&1
    echo "rules that fired: $(grep -oE '"rule": ?"[a-z_]+"' "$work/report" | cut -d '"' -f 4 | sort -u | xargs)"
    echo "hub: $(awk '/^VmHWM/ { printf "%d MB at its peak", $2 * 1024 / 1e6 }' "/proc/$pid/status")"
    stop
  done
}

[ $# -gt 0 ] || set -- fleet prometheus victoria rules
for name; do
  case $name in
  fleet | prometheus | rules) ;;
  baseline) [ -x "$BASELINE/gpudyno" ] || { echo "set BASELINE to a folder with an earlier gpudyno and gpudyno-load" >&2 && exit 1; } ;;
  victoria) command -v victoria-metrics >/dev/null || { echo "victoria needs Debian's package victoria-metrics" >&2 && exit 1; } ;;
  *) echo "no measurement is called $name; there are fleet, prometheus, victoria, rules and baseline" >&2 && exit 2 ;;
  esac
done
for name; do "$name"; done
