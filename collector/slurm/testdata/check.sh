#!/usr/bin/env bash
# Polls a real Slurm through an outage, and checks the jobs against what was submitted and against sacct's saved output.
# Usage, as root: check.sh GPUDYNO [FOLDER]. FOLDER gets that output, as in collector/internal/sacct/testdata.
set -euo pipefail
if [ $$ != 1 ]; then
  work="$(mktemp -d)"
  trap 'rm -rf "$work"' EXIT
  WORK="$work" timeout --signal KILL 600 unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
  exit
fi
gpudyno="$(realpath "$1")" here="$(realpath "$(dirname "$0")")" saved="$(realpath "${2:-$WORK}")"
cd "$WORK"
. "$here/cluster.sh"

submit() { sbatch --parsable --account vision --output /dev/null "$@"; }
in_state() { [ "$(sacct --allocations --noheader --parsable2 --jobs "$1" --format state | cut -d' ' -f1 | sort -u)" = "$2" ]; }
query() { "$gpudyno" --data "$1" --format csv sql "$2" | tail -n +2; }
poll() { "$gpudyno" --data polled slurm --once --since 2d; }
expect() { diff --label "$1" --label got <(echo "$2") <(echo "$3"); }

# Jobs 1 to 3 are still running at the first poll.
submit --job-name whole --nodes 2 --nodelist 'gpu[01-02]' --gres gpu:4 --wrap 'srun sleep 600' >/dev/null
submit --job-name first --nodelist gpu03 --gres gpu:h100:1 --wrap 'sleep 600' >/dev/null
until_true in_state 1,2 RUNNING
submit --job-name requeued --nodelist gpu03 --gres gpu:2 --wrap 'sleep 600' >/dev/null
until_true in_state 3 RUNNING
poll
expect 'running jobs' '1,RUNNING,8,"gpu01:0,gpu01:1,gpu01:2,gpu01:3,gpu02:0,gpu02:1,gpu02:2,gpu02:3"
2,RUNNING,1,gpu03:0
3,RUNNING,2,"gpu03:1,gpu03:2"' "$(query polled 'SELECT job_id, state, gpus, gpu_indexes FROM job_records ORDER BY job_id')"
SLURM_TIME_FORMAT=%s scontrol --details --oneliner show job >"$saved/scontrol.txt"

scontrol suspend 2
sleep 2
scontrol resume 2
scontrol requeue 3
scancel 1
until_true in_state 3 PENDING
until_true scontrol update JobId=3 StartTime=now
submit --job-name 'a|b' --array 0-1 --gres gpu:1 --wrap 'sleep 1' >/dev/null
submit --job-name cpu --wrap 'sleep 1' >/dev/null
submit --job-name shard --gres shard:2 --wrap 'sleep 1; false' >/dev/null
submit --job-name never --hold --gres gpu:1 --wrap true >/dev/null
submit --job-name het --gres gpu:1 --wrap 'sleep 1' : --account vision --gres gpu:2 >/dev/null
only_left() { [ "$(squeue --noheader --format '%j %T' --sort j | xargs)" = 'first RUNNING never PENDING requeued RUNNING' ]; }
until_true only_left

# A poll fails while the database is down. The job that runs meanwhile is recorded late, and found by the next poll.
kill "$slurmdbd_pid"
wait "$slurmdbd_pid" || true
submit --job-name meanwhile --wait --gres gpu:1 --wrap 'sleep 1' >meanwhile
if poll 2>/dev/null; then echo 'a poll succeeded without the database' >&2 && exit 1; fi
start_slurmdbd
scancel 2
until_true in_state 2 CANCELLED
until_true in_state "$(cat meanwhile)" COMPLETED
poll
expect 'polled jobs' 'a|b,COMPLETED,1,
a|b,COMPLETED,1,
first,CANCELLED,1,
het,COMPLETED,1,
het,COMPLETED,2,
meanwhile,COMPLETED,1,
requeued,REQUEUED,2,
requeued,RUNNING,2,
shard,FAILED,0,shard
whole,CANCELLED,8,' "$(query polled 'SELECT name, state, gpus, sharing FROM jobs ORDER BY ALL')"

columns=JobID,JobName,User,Account,Partition,State,Submit,Start,End,Elapsed,Suspended,NodeList,AllocTRES
SLURM_TIME_FORMAT=%s sacct -aXDP -o "$columns,JobIDRaw,Cluster" >"$saved/unix-times.txt"
export TZ=Europe/Berlin
sacct -aDp -S now-1hour -o "$columns" >"$saved/steps.txt"
sacct -aXDP -S now-1hour --delimiter , -o "$columns" >"$saved/commas.txt"
sacct -aXD -S now-1hour -o "${columns}%70" >"$saved/wide.txt"
sacct -aXD -S now-1hour -o "$columns" >"$saved/truncated.txt"
jobs='SELECT job_key, name, user_name, account, partition, state, start_ts, end_ts, hosts, gpus, sharing FROM jobs ORDER BY ALL'
for file in unix-times steps commas wide; do
  "$gpudyno" --data "$file" import "$saved/$file.txt" >/dev/null 2>&1
  expect "$file" "$(query polled "$jobs")" "$(query "$file" "$jobs")"
done
echo 'ok: a real Slurm'
