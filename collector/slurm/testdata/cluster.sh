# Starts a real Slurm with accounting in the current folder: three nodes, each with four GPUs that are only device files.
# Source it as root, in network and process namespaces of its own, so that nothing can reach it and nothing outlives it.
ip link set lo up
# Slurm looks up addresses with AI_ADDRCONFIG, which ignores 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
export SLURM_CONF="$PWD/slurm.conf"

# until_true COMMAND... tries a command for up to two minutes.
until_true() {
  local deadline=$((SECONDS + 120))
  while [ $SECONDS -lt $deadline ]; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "gave up waiting for: $*" >&2
  tail -n 10 ./{db,slurmdbd,slurmctld,gpu01}.log >&2
  squeue >&2
  return 1
}

head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --foreground --force --key-file munge.key --socket "$PWD/munge.sock" --pid-file munge.pid --seed-file munge.seed >munge.log 2>&1 &

mariadb-install-db --no-defaults --datadir="$PWD/db" --user=root --skip-test-db >db.log 2>&1
mariadbd --no-defaults --datadir="$PWD/db" --user=root --socket="$PWD/db.sock" --bind-address=127.0.0.1 --skip-grant-tables \
  --innodb-flush-log-at-trx-commit=0 >>db.log 2>&1 &

cat >slurmdbd.conf <<END
AuthInfo=socket=$PWD/munge.sock
DbdHost=localhost
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
PidFile=$PWD/slurmdbd.pid
END
chmod 600 slurmdbd.conf

cat >slurm.conf <<END
ClusterName=lab
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePass=$PWD/munge.sock
AccountingStorageTRES=gres/gpu,gres/gpu:h100,gres/shard
GresTypes=gpu,shard
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,bf_interval=1,sched_min_interval=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool-%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
NodeName=gpu[01-02] NodeHostname=localhost Port=[6821-6822] CPUs=8 Gres=gpu:h100:4
NodeName=gpu03 NodeHostname=localhost Port=6823 CPUs=8 Gres=gpu:h100:4,shard:8
PartitionName=batch Nodes=ALL Default=YES
END
mkdir state spool-gpu0{1,2,3}
for i in 0 1 2 3; do mknod "nvidia$i" c 1 3; done
cat >gres.conf <<END
NodeName=gpu[01-03] Name=gpu Type=h100 File=$PWD/nvidia[0-3]
NodeName=gpu03 Name=shard Count=8
END

start_slurmdbd() {
  slurmdbd -D >>slurmdbd.log 2>&1 &
  slurmdbd_pid=$!
  until_true sacctmgr show cluster
}

until_true mariadb-admin --no-defaults --socket="$PWD/db.sock" ping
start_slurmdbd
sacctmgr --immediate add cluster lab >/dev/null
sacctmgr --immediate add account vision >/dev/null
sacctmgr --immediate add user root account=vision >/dev/null
slurmctld -D >slurmctld.log 2>&1 &
for node in gpu01 gpu02 gpu03; do slurmd -D -N "$node" >"$node.log" 2>&1 & done
all_idle() { [ "$(sinfo --noheader --states idle --format %D)" = 3 ]; }
until_true all_idle
