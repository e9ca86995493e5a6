#!/usr/bin/env bash
# Runs the epilog under a real Slurm, for jobs of the user nobody, and checks what their outputs get.
# Usage, as root: check.sh GPUDYNO
set -euo pipefail
if [ $$ != 1 ]; then
  work="$(mktemp -d)"
  trap 'rm -rf "$work"' EXIT
  WORK="$work" timeout --signal KILL 600 unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
  exit
fi
gpudyno="$(realpath "$1")" here="$(realpath "$(dirname "$0")")"
cd "$WORK"
chmod 755 .
. "$here/../../../collector/slurm/testdata/cluster.sh"

export GPUDYNO_HUB=http://127.0.0.1:7600 GPUDYNO_TOKEN=admin-secret
"$gpudyno" --data data serve --check-every 0 >hub.log 2>&1 &
until_true "$gpudyno" status
mkdir bin
ln -s "$gpudyno" bin/gpudyno
printf '#!/bin/sh\ncat >>%s/epilog.log\necho "$2" >>%s/ended\n' "$PWD" "$PWD" >bin/logger
printf '#!/bin/sh\n%s %s || true\n' "$here/../gpudyno-epilog" "$PWD/epilog.env" >epilog
printf 'GPUDYNO_HUB=%s\nGPUDYNO_TOKEN=%s\nPATH=%s/bin:$PATH\n' "$GPUDYNO_HUB" "$GPUDYNO_TOKEN" "$PWD" >epilog.env
chmod 755 bin/logger epilog
chmod 600 epilog.env
echo "Epilog=$PWD/epilog" >>slurm.conf
scontrol reconfigure
until_true all_idle
install -d -o nobody out
echo "root's" >protected

submit() { setpriv --reuid nobody --regid nogroup --clear-groups sbatch --parsable --chdir out "$@" >/dev/null; }
submit --output two-nodes.out --nodes 2 --gres gpu:2 --wrap 'echo trained; sleep 3'
submit --output 'task-%a.out' --array 0-1 --gres gpu:1 --wrap 'sleep 3'
submit --output cpu.out --wrap 'sleep 3'
submit --output link.out --gres gpu:1 --wrap "sleep 3; ln -sf $PWD/protected link.out"
submit --gres gpu:1 --wrap 'sleep 3'

# The nodes are free again before the hub has heard of any job.
no_jobs() { [ -z "$(squeue --noheader)" ]; }
until_true no_jobs
until_true all_idle
all_recorded() { [ "$(sacct --allusers --allocations --noheader --format state | grep -c COMPLETED)" = 6 ]; }
until_true all_recorded
"$gpudyno" slurm --once --since 1d
# The first job ran the epilog on two nodes, and the job without GPUs started nothing.
all_ended() { [ "$(wc -l <ended)" = 6 ]; }
until_true all_ended

expect() { diff --label "$1" --label got <(echo "$2") <(echo "$3"); }
expect reports 'out/cpu.out:0 out/link.out:0 out/task-0.out:1 out/task-1.out:1 out/two-nodes.out:1' "$(grep -c '^==== gpudyno' out/[clt]*.out | xargs)"
expect 'the default output' 1 "$(grep -c '^==== gpudyno' out/slurm-*.out)"
expect tasks '_0 _1' "$(sed -n 's/^Job [0-9]*\(_[01]\) .*user nobody.*COMPLETED/\1/p' out/task-?.out | xargs)"
expect "root's file" "root's" "$(cat protected)"
expect log "the job's output is no file that its owner can write to" "$(cat epilog.log)"
cat out/two-nodes.out
echo 'ok: the epilog under a real Slurm'
