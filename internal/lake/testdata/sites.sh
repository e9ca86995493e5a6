# The store, the hubs and the comparisons of check.sh. Source it as root, in network and process namespaces of its own.
ip link set lo up
hostname localhost
unset "${!GPUDYNO_@}" "${!AWS_@}" http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
export GPUDYNO_TOKEN=check-token GPUDYNO_LAKE=s3://gpus/lake TZ=UTC
export AWS_ACCESS_KEY_ID=check-access AWS_SECRET_ACCESS_KEY=check-secret AWS_REGION=us-east-1 AWS_ENDPOINT_URL=http://127.0.0.1:9000
sites='east north west' recordings="$here/../../recordings" grace=8s pace=1
declare -A pids ports=([east]=7600 [north]=7610 [west]=7620) seen

# until_true COMMAND... tries a command for up to three minutes.
until_true() {
  local deadline=$((SECONDS + 180))
  while [ $SECONDS -lt $deadline ]; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.3
  done
  echo "gave up waiting for: $*" >&2
  return 1
}
expect() { diff --label "$1" --label got <(echo "$2") <(echo "$3"); }
hub() { echo "http://127.0.0.1:${ports[$1]}"; }
at() { "$gpudyno" --hub "$(hub "$1")" "${@:2}" 2>>commands.log; }
signed() {
  curl --fail --silent --show-error --aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
}
s3() { signed "${@:2}" "$AWS_ENDPOINT_URL/gpus/$1"; }

start_store() {
  mkdir -p store
  if [ "${S3_SERVER:-minio}" = weed ]; then
    weed mini -dir=store -ip=127.0.0.1 -s3.port=9000 -admin.ui=false -webdav=false >>store.log 2>&1 &
  else
    MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_BROWSER=off MINIO_UPDATE=off MINIO_CI_CD=1 \
      minio server --address 127.0.0.1:9000 --certs-dir certs store >>store.log 2>&1 &
  fi
  pids[store]=$!
  disown
  until_true signed "$AWS_ENDPOINT_URL/"
}

start_hub() {
  TZ=Europe/Berlin "$gpudyno" serve --data "$1" --site "$1" --listen "127.0.0.1:${ports[$1]}" --memory 512MiB --archive-after 2s --lake-every 2s --lake-grace "$grace" >>"hub-$1.log" 2>&1 &
  pids[$1]=$!
  disown
  until_true curl --fail "$(hub "$1")/healthz"
}

# fill SITE stores samples, jobs, a trace and trials. The sites have the same names for hosts and jobs.
fill() {
  ago() { date --date "$1 minutes ago" +%FT%T; }
  "$load" --hub "$(hub "$1")" --hosts 2 --backfill 20m --seed "${ports[$1]}" >"load-$1.log" 2>&1
  cat >sacct.txt <<END
JobID|User|Account|Partition|State|Start|End|NodeList|AllocTRES
1|ann|vision|gpu|COMPLETED|$(ago 18)|$(ago 9)|synthetic-0001|gres/gpu=8
2|ben-$1|speech|gpu|FAILED|$(ago 15)|$(ago 4)|synthetic-0002|gres/gpu=3
END
  at "$1" import --run jobs sacct.txt >/dev/null
  at "$1" import --run training "$recordings/training.json.gz" >/dev/null
  at "$1" import --run rowsum "$recordings/rowsum-h100.json.gz" >/dev/null
}

status() { at "$1" status --format json | tee -a status.log | jq --exit-status "$2"; }
is_copied() { status "$1" ".lake.as_of[:19] + \"Z\" | fromdate > $2"; }
is_archived() { status "$1" '[.tables[].recent_rows] | add == 0'; }
is_failing() { ! at "$1" status >>status.log && grep 'copy to the lake' commands.log; }
is_swept() {
  local stored
  stored=$(s3 "?prefix=lake%2F$1%2Fgpu_samples%2Fgpudyno-" | grep -o '<Key>' | wc -l)
  [ "$stored" = "$(s3 "lake/_sites/$1.json" | jq '.tables.gpu_samples.files | length')" ]
}

# download SITE FILTER fetches the current files of the tables that a jq filter picks, and prints their paths as a JSON list.
download() {
  s3 "lake/_sites/$1.json" --create-dirs --output "lake/_sites/$1.json"
  jq -r ".tables | $2.files[] | \"url $AWS_ENDPOINT_URL/gpus/lake/\(.key)\noutput lake/\(.key)\"" "lake/_sites/$1.json" | signed --fail-early --create-dirs --config -
  jq -c "[.tables | $2.files[] | \"lake/\" + .key]" "lake/_sites/$1.json"
}

# Each reader takes a site, a table and some aggregates, and prints their values.
in_hub() { at "$1" sql --format csv "SELECT $3 FROM $2" | tail -n +2; }
in_files() {
  local files
  files=$(download "$1" ".$2") && duckdb -csv -noheader -c "SELECT $3 FROM read_parquet(${files//\"/\'}) WHERE site = '$1'"
}

# compare READER compares counts and checksums. The SQL is valid in both DuckDB and Trino.
compare() {
  local site table sums want
  ms() { echo "sum(date_diff('millisecond', TIMESTAMP '2020-01-01 00:00:00', $1) % 1000003)"; }
  fixed() { echo "sum(cast(floor(1000 * $1) AS BIGINT))"; }
  while IFS='|' read -r -u 3 table sums; do
    for site in $sites; do
      want=$(in_hub "$site" "$table" "count(*), $sums")
      [[ $want == [1-9]* ]] || { echo "$site has no $table" >&2 && return 1; }
      expect "$table of $site $1" "$want" "$("$1" "$site" "$table" "count(*), $sums")"
    done
  done 3<<END
gpu_samples|$(ms ts), $(fixed power_w), sum(memory_used_bytes % 1000003), count(DISTINCT gpu_uuid), min(cast(source_id AS VARCHAR))
gpu_processes|$(ms ts), sum(pid), max(user_name)
sample_minutes|$(ms minute), sum(samples), $(fixed util_pct)
sample_hours|$(ms hour), sum(samples)
gpu_ops|sum(start_ns % 1000003), sum(duration_ns), sum(length(name)), max(cast(run_id AS VARCHAR))
host_ops|sum(end_ns % 1000003), sum(length(name)), sum(length(cast(input_dims AS VARCHAR)))
jobs|$(ms start_ts), sum(gpus), max(user_name), max(hosts[1])
job_gpus|$(ms end_ts), sum(gpus)
trials|$(fixed time_ms), sum(problem_size[1]), sum(length(cast(config AS VARCHAR)))
END
}

# watch_samples READER SECONDS checks each site's samples again and again.
watch_samples() {
  local until=$((SECONDS + pace * $2)) site counts
  while [ $SECONDS -lt $until ]; do
    for site in $sites; do
      counts=$("$1" "$site" gpu_samples 'count(*), count(DISTINCT (source_id, gpu_uuid, ts))')
      expect "distinct samples of $site" "${counts%,*}" "${counts#*,}"
      [ "${counts%,*}" -ge "${seen[$site]:-1}" ] || { echo "$site went from ${seen[$site]:-1} samples to $counts" >&2 && return 1; }
      seen[$site]=${counts%,*}
    done
  done
}
