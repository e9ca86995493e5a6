#!/usr/bin/env bash
# Has three hubs copy to a real S3 server, kills a hub and the store on the way, and compares the lake with each hub.
# Usage, as root: check.sh GPUDYNO GPUDYNO-LOAD, with minio, duckdb, curl, jq and ip on the PATH. S3_SERVER=weed uses SeaweedFS instead of MinIO.
# With SPARK_PYTHON, a Python that has pyspark, Spark reads the files too.
# With TRINO_HOME, a Trino server's folder, and java on the PATH, so does Trino. That takes minutes and 4 GB of memory.
set -euo pipefail
if [ $$ != 1 ]; then
  work="$(mktemp -d)"
  trap 'rm -rf "$work"' EXIT
  WORK="$work" timeout --signal KILL 1500 unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
  exit
fi
gpudyno="$(realpath "$1")" load="$(realpath "$2")" here="$(realpath "$(dirname "$0")")"
cd "$WORK"
trap 'echo "check.sh: line $LINENO failed" >&2; tail -n 5 ./*.log >&2' ERR
. "$here/sites.sh"
readers=in_files
if [ -n "${TRINO_HOME:-}" ]; then
  . "$here/trino.sh"
  readers='in_files in_trino'
fi

start_store
s3 '' --request PUT
s3 lake/east/gpu_samples/notes.txt --request PUT --data 'not ours'
for site in $sites; do start_hub "$site"; done
for site in $sites; do fill "$site"; done
for site in $sites; do until_true is_copied "$site" "$(date +%s)"; done
compare in_files
[ -z "${TRINO_HOME:-}" ] || start_trino

# Files are replaced and deleted all the while, and a reader must never get a sample twice or lose one.
loads=() started=$(date '+%F %T')
for site in $sites; do
  "$load" --hub "$(hub "$site")" --hosts 2 --for $((25 * pace))s --poll 0 --dashboard 0 >"load-$site.log" 2>&1 &
  loads+=($!)
done
watch_samples "${readers#* }" 4
kill -KILL "${pids[west]}"
watch_samples "${readers#* }" 2
start_hub west
watch_samples "${readers#* }" 4
kill -KILL "${pids[store]}"
until_true is_failing east
at north import --run during-outage "$recordings/input_stall.json.gz" >/dev/null
at north runs delete training >/dev/null
start_store
watch_samples "${readers#* }" 4
for pid in "${loads[@]}"; do wait "$pid"; done

# A move after the comparison's first half would split a minute's row in two.
for site in $sites; do until_true is_archived "$site"; done
for site in $sites; do until_true is_copied "$site" "$(date +%s)"; done
for reader in $readers; do compare "$reader"; done
[ -z "${TRINO_HOME:-}" ] || check_trino
expect 'runs of north' 'during-outage jobs rowsum' "$(in_files north runs "string_agg(run, ' ' ORDER BY run)")"
for site in $sites; do until_true is_swept "$site"; done
expect 'an object of someone else' 'not ours' "$(s3 lake/east/gpu_samples/notes.txt)"
expect 'credentials in logs' '' "$(grep -lF -e "$AWS_ACCESS_KEY_ID" -e "$AWS_SECRET_ACCESS_KEY" hub-*.log status.log || true)"

if [ -n "${SPARK_PYTHON:-}" ]; then
  want=$(for site in $sites; do download "$site" '.[]' >/dev/null && jq -r '.tables | to_entries[] | "\(.key) \(.value.files[].rows)"' "lake/_sites/$site.json"; done |
    awk '{ rows[$1] += $2 } END { for (table in rows) print table, rows[table] }' | sort)
  expect 'rows that Spark reads' "$want" "$("$SPARK_PYTHON" "$here/spark.py" "$PWD/lake/" 2>spark.log | sort)"
  echo "Spark read $(wc -l <<<"$want") tables."
fi
echo "The lake equals its three hubs, after $SECONDS s."
