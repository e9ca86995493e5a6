# A Trino coordinator with two workers for check.sh, and what the hub east must answer with it. Source it after sites.sh.
# Some of Trino's ports listen on every address, which is harmless in a namespace that has only loopback.
export GPUDYNO_TRINO=http://127.0.0.1:8080
# Its queries take longer, so files must stay longer, and the samples are watched for longer.
grace=45s pace=5

start_trino() {
  local reader port coordinator
  reader=$(at east token create --role reader)
  for port in 8080 8081 8082; do
    mkdir -p "trino-$port/etc/catalog"
    at east trino >"trino-$port/etc/catalog/gpudyno.properties"
    echo connector.name=tpch >"trino-$port/etc/catalog/other.properties"
    coordinator=coordinator=false
    [ $port != 8080 ] || coordinator=$'coordinator=true\nnode-scheduler.include-coordinator=false'
    cat >"trino-$port/etc/config.properties" <<END
$coordinator
node.environment=check
node.id=node$port
node.internal-address=127.0.0.1
http-server.http.port=$port
discovery.uri=$GPUDYNO_TRINO
plugin.dir=$PWD/plugins
query.max-memory-per-node=300MB
memory.heap-headroom-per-node=200MB
END
    # Trino starts in a fraction of the time without its other plugins.
    [ -d plugins ] || { mkdir plugins && ln -s "$TRINO_HOME"/plugin/{iceberg,tpch} plugins; }
    (cd "trino-$port" && GPUDYNO_TOKEN=$reader exec java -Xmx900m -XX:+UseG1GC -XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf=true -Duser.timezone=Asia/Tokyo \
      -Dconfig=etc/config.properties -cp "$TRINO_HOME/lib/*" io.trino.server.TrinoServer >"../trino-$port.log" 2>&1) &
    disown
  done
  for port in 8080 8081 8082; do until_true grep 'SERVER STARTED' "trino-$port.log"; done
  until_true has_two_workers
}
has_two_workers() { [ "$(curl --silent --header 'X-Trino-User: check' "$GPUDYNO_TRINO/v1/node" | jq length)" = 2 ] && everywhere 'SELECT count(*) FROM sites'; }
everywhere() { at east sql --all-sites --format csv "$@" | tail -n +2; }
in_trino() { everywhere "SELECT $3 FROM $2 WHERE site = '$1'"; }

# refused TEXT COMMAND... expects a command of gpudyno to fail with that text.
refused() {
  local output
  ! output=$("$gpudyno" --hub "$(hub east)" "${@:2}" 2>&1) && grep -qF -- "$1" <<<"$output" || { echo "${*:2}: want $1, got $output" >&2 && return 1; }
}

check_trino() {
  local site window own ann
  expect 'ages' 1 "$(everywhere 'SELECT 1' >/dev/null && tail -n 1 commands.log | grep -cE 'east [0-9.]+ s, north [0-9.]+ s, west [0-9.]+ s$')"
  expect 'a time filter' "$(for site in $sites; do in_hub "$site" "gpu_samples WHERE ts > TIMESTAMP '$started'" "'$site', count(*)"; done)" \
    "$(everywhere "SELECT site, count(*) FROM gpu_samples WHERE ts > TIMESTAMP '$started' GROUP BY site ORDER BY site;")"
  # The hub's zone skips this time, and Trino's own is not UTC.
  expect 'values' '2026-03-29 02:30:00.5,2026-03-01,1.50,NaN,"[1,2]",,9007199254740993,UTC' \
    "$(everywhere "SELECT TIMESTAMP '2026-03-29 02:30:00.5', DATE '2026-03-01', 1.50, nan(), ARRAY[1, 2], NULL, 9007199254740993, current_timezone()")"
  expect 'a row' '"{""n"":3,""site"":""east""}"' "$(everywhere 'SELECT cast(row(min(site), count(*)) AS row(site varchar, n bigint)) FROM sites; -- all three')"
  expect 'tables' 1 "$(everywhere 'SHOW TABLES' | grep -cx gpu_samples)"
  expect 'columns' 1 "$(everywhere 'DESCRIBE trials' | grep -c '^problem_size,array(bigint)')"
  everywhere 'EXPLAIN ANALYZE SELECT count(*) FROM jobs' >/dev/null
  refused 'read-only' sql --all-sites 'EXPLAIN ANALYZE DELETE FROM jobs'
  refused 'not other' sql --all-sites 'SELECT * FROM jobs WHERE gpus IN (SELECT nationkey FROM other.tiny.nation)'
  refused 'not system' sql --all-sites 'SELECT query FROM system.runtime.queries'
  refused "line 2: Column 'nope'" sql --all-sites $'SELECT\nnope FROM jobs'
  refused 'more than 10 rows' sql --all-sites --max-rows 10 'SELECT * FROM gpu_samples'

  window=(--from "$(date --date '1 hour ago' '+%F %T')" --to "$(date '+%F %T')" --price 2 --kwh-price 0.3 --format json)
  own=$(for site in $sites; do at "$site" usage --by host "${window[@]}" | jq -c ".[] | .host |= \"$site/\" + ."; done | sort)
  expect 'usage by host' "$own" "$(at east usage --all-sites --by host "${window[@]}" | jq -c '.[]' | sort)"
  ann=$(at east token create --user ann)
  expect "a user's usage" '[["ann",3,3.6]]' "$(GPUDYNO_TOKEN=$ann at east usage --all-sites "${window[@]}" | jq -c 'map([.user, .jobs, (.gpu_hours * 10 | round / 10)])')"
  GPUDYNO_TOKEN=$ann refused 'only the jobs and usage of ann' usage --all-sites --user ben-west
  GPUDYNO_TOKEN=$ann refused 'only the jobs and usage of ann' sql --all-sites 'SELECT * FROM jobs'
}
