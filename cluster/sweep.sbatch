#!/usr/bin/env bash
# A sweep on Slurm, on one node or many. With the project's environment active, from its checkout:
#
#   sbatch --nodes=2 --cpus-per-task=16 --gpus-per-node=1 --time=4:00:00 \
#       cluster/sweep.sbatch augmentations flows.csv
#
# From elsewhere, set SWEEPS_CLUSTER to this folder. Shortly before its time limit the job stops the
# sweep and requeues itself, and the next run resumes from the journal.
#
#SBATCH --job-name=sweep
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -euo pipefail

start=${SWEEPS_CLUSTER:-$SLURM_SUBMIT_DIR/cluster}/start.sh
port=$((20000 + SLURM_JOB_ID % 10000)) # other jobs may share the node
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
# A step that names its cores gets only those, and one that names none gets all that the job has.
unset SRUN_CPUS_PER_TASK SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK

# Ray would count the whole machine, so each node is told what Slurm gave it.
run_node() {
    local memory=()
    local gpus=${SLURM_GPUS_ON_NODE:-0}
    local mib=$((${SLURM_MEM_PER_GPU:-0} * gpus))
    ((mib)) || mib=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * SLURM_CPUS_ON_NODE))}
    if ((mib)); then
        memory=(--memory=$((mib * 2 ** 20 * 6 / 10)) --object-store-memory=$((mib * 2 ** 20 * 3 / 10)))
    fi
    exec "$@" --num-cpus="$SLURM_CPUS_ON_NODE" --num-gpus="$gpus" "${memory[@]}" \
        --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
}

# The sweep ends first, so that it does not take its workers' end for a crash.
finish() {
    trap - EXIT
    set +e
    [[ ${sweep:-} ]] && kill "$sweep" && wait "$sweep"
    [[ ${workers:-} ]] && scancel --signal=TERM "$SLURM_JOB_ID" && wait "$workers"
    [[ ${head:-} ]] && kill "$head" && wait "$head"
    set -e
} 2>/dev/null
trap finish EXIT
trap 'exit 143' TERM
trap 'finish; scontrol requeue "$SLURM_JOB_ID"; exit' USR1

ip=
if ((SLURM_JOB_NUM_NODES > 1)); then # this node's address, as the next one sees it
    ip=$(srun --nodes=1 --ntasks=1 --relative=1 printenv SLURM_LAUNCH_NODE_IPADDR)
fi
address=${ip:-127.0.0.1}:$port

run_node "$start" head ${ip:+"$ip"} --include-dashboard=false \
    --port="$port" --ray-client-server-port=$((port - 10000)) >/dev/null &
head=$!
until (: <"/dev/tcp/${address/://}") 2>/dev/null; do
    kill -0 "$head"
    sleep 1
done

if [[ $ip ]]; then
    others=$((SLURM_JOB_NUM_NODES - 1))
    srun --nodes=$others --ntasks=$others --relative=1 --no-kill --kill-on-bad-exit=0 --cpu-bind=none \
        bash -c "$(declare -f run_node); run_node \"\$@\"" - "$start" worker "$address" >/dev/null &
    workers=$!
fi

python -m sweeps run "$@" --address "$address" &
sweep=$!
wait "$sweep"
