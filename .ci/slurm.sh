#!/usr/bin/env bash
# Runs sweeps on a one-node Slurm of its own, on loopback: one with a requeue in mid-run, which must
# match a local sweep, and one that is larger than an array may be. Needs root. Usage: slurm.sh NSDE
set -euo pipefail
top=$(mktemp -d)
chmod 755 "$top"
daemons=()
finish() {
  status=$?
  [ $status = 0 ] || tail -n 15 "$top"/*.log "$top"/*/*/slurm-*.log
  kill "${daemons[@]}" && wait
  rm -rf "$top"
  exit $status
}
trap finish EXIT
await() {
  for _ in $(seq 2400); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.1
  done
  echo "gave up waiting for: $*" && return 1
}

export SLURM_CONF=$top/slurm.conf
host=$(hostname -s)
mkdir "$top/state" "$top/spool"
cat >"$SLURM_CONF" <<CONF
ClusterName=nsde
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$top/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$top/state
SlurmdSpoolDir=$top/spool
SlurmctldPidFile=$top/slurmctld.pid
SlurmdPidFile=$top/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MaxArraySize=3
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
CONF
(umask 077 && head -c 128 /dev/urandom >"$top/munge.key")
munged --foreground --force --socket="$top/munge.socket" --key-file="$top/munge.key" --pid-file="$top/munge.pid" --seed-file="$top/munge.seed" >"$top/munged.log" 2>&1 &
daemons+=($!)
await test -S "$top/munge.socket"
slurmctld -D >"$top/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D >"$top/slurmd.log" 2>&1 &
daemons+=($!)
await sh -c 'sinfo --noheader | grep idle'

work="$top/it's a \"test\" \$HOME 100%j"
mkdir "$work"
cp "$1" "$work/nsde"
cd "$work"
awk 'BEGIN { srand(1); print "x,y"; for (i = 0; i < 2000; i++) { x = rand(); print x "," sin(9 * x) + rand() / 9 } }' >"my data.csv"
printf '%s\n' 'data = "my data.csv"' 'target = "y"' 'seeds = [1]' '[grid]' 'ignore = [[], ["typo"]]' '[slurm]' 'time = 10' >sweep.toml
./nsde sweep sweep.toml --out local >/dev/null

job=$(./nsde sweep sweep.toml --out "on slurm" --slurm --save-every 100ms --json | tr -dc 0-9)
log="on slurm/slurm-${job}_0.log"
await grep "task 0 is" "$log"
run=$(awk '/task 0 is/ { print $4 }' "$log")
await test -e "on slurm/$run/checkpoint.previous.safetensors"
scancel --batch --signal=USR1 "${job}_0" # what Slurm sends shortly before the time limit
await sh -c '[ -z "$(squeue --noheader)" ]'
grep -q requeueing "$log"
[ "$(grep -c "task 0 is" "$log")" = 2 ]

for path in local/run-*; do
  cmp "$path/checkpoint.safetensors" "on slurm/${path#local/}/checkpoint.safetensors"
done
./nsde sweep sweep.toml --out "on slurm" --slurm | tee table.txt
grep -q typo table.txt # the run that failed on its node is listed, not submitted again
echo "A requeued job array gave the same bits as a local sweep."

printf '%s\n' 'data = "my data.csv"' 'target = "y"' 'epochs = 1' 'seeds = [1, 2, 3, 4, 5]' \
  '[slurm]' 'array = "%1"' 'requeue = false' 'hold = true' >many.toml
many() { ./nsde sweep many.toml --out 'back\slash' --slurm --json; }
jobs=$(many | tr -dc 0-9,)
[ "$(many | tr -dc 0-9,)" = "$jobs" ] # they are queued, so nothing more goes out
[ "$(squeue --noheader --array | wc -l)" = 5 ]
for job in ${jobs//,/ }; do
  shown=$(scontrol show job "$job")
  [[ $shown == *ArrayTaskThrottle=1* && $shown == *Requeue=0* ]]
  scontrol release "$job"
done
[[ $shown == *Dependency=afterany:${jobs%,*}* ]]
drained() {
  running=$(squeue --noheader --states=running | wc -l)
  [ "$running" -le 1 ] || touch "$top/unthrottled"
  [ -z "$(squeue --noheader)" ]
}
await drained
[ ! -e "$top/unthrottled" ]
[ "$(cat 'back\slash'/slurm-*.log | grep -c '^task . is')" = 5 ]
many | grep -q '"score":-\?[0-9]'
echo "Five runs went out as two arrays, and ran one at a time."
