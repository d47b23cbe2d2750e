#!/usr/bin/env bash
# Runs one part of a cluster in the foreground, until Ctrl-C or SIGTERM.
#
#   start.sh head [IP] [OPTION...]          on loopback, unless given the IP that workers will use
#   start.sh worker HEAD[:PORT] [OPTION...] needs the head's ~/.ray/auth_token, or RAY_AUTH_TOKEN
#   start.sh mlflow [OPTION...]             on 127.0.0.1:5000, with its store in $SWEEPS_HOME
#
# Options go to `ray start` or `mlflow server`. Jobs keep their results in $SWEEPS_HOME.
set -euo pipefail

export SWEEPS_HOME=${SWEEPS_HOME:-$HOME/ids-sweeps}
export SWEEPS_REAL_HOME=$HOME # what a job's ~ stands for
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
export RAY_AUTH_MODE=token
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 # a sweep reruns what a node leaves unfinished
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI='' DO_NOT_TRACK=true

bypass_proxy() {
    no_proxy=${no_proxy:-${NO_PROXY:-}}
    if [[ $no_proxy != '*' ]]; then no_proxy=${no_proxy:+$no_proxy,}$1; fi
    export no_proxy NO_PROXY=$no_proxy
}

usage() {
    sed -n '4,6s/^# *//p' "$0" >&2
    exit 2
}

run_node() {
    # Socket paths are limited to 107 bytes, which a scheduler's TMPDIR can exceed by itself.
    scratch=$(mktemp -d /tmp/ray-XXXXXX)
    trap 'rm -rf "$scratch"' EXIT
    # Without this file in its HOME, Ray asks three clouds' metadata addresses where it is.
    mkdir "$scratch/home"
    echo '{}' >"$scratch/home/ray_bootstrap_config.yaml"
    for name in .aws .config .local .mlflow .ray; do
        if [[ -e $HOME/$name ]]; then ln -s "$HOME/$name" "$scratch/home/$name"; fi
    done
    # `ray stop` would end other people's Ray too, so the node is ended through its own process.
    HOME=$scratch/home ray start --block --temp-dir="$scratch" "$@" &
    node=$!
    trap 'kill "$node" 2>/dev/null || true; wait "$node" || true; exit 0' INT TERM HUP
    wait "$node"
}

bypass_proxy 127.0.0.1,localhost,::1
role=${1:-}
shift || usage
case $role in
head)
    if [[ ${1:--} == -* ]]; then
        export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # or Ray swaps 127.0.0.1 for the LAN address
        set -- 127.0.0.1 "$@"
    fi
    bypass_proxy "$1"
    (umask 077 && ray get-auth-token --generate >/dev/null)
    run_node --head --node-ip-address="$1" --dashboard-host=127.0.0.1 "${@:2}"
    ;;
worker)
    [[ ${1:--} != -* ]] || usage
    [[ $1 == *:* ]] || set -- "$1:6379" "${@:2}"
    bypass_proxy "${1%:*}"
    run_node --address="$1" "${@:2}"
    ;;
mlflow)
    mkdir -p "$SWEEPS_HOME/runs"
    # With its defaults the server takes three times as long to start, and five times the memory.
    export MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
    quoted=${SWEEPS_HOME//%/%25} # in a URI, these two would name another folder
    quoted=${quoted//\?/%3F}
    export MLFLOW_BACKEND_STORE_URI=${MLFLOW_BACKEND_STORE_URI:-sqlite:///$quoted/runs/server.db}
    exec mlflow server --host 127.0.0.1 --workers 1 \
        --artifacts-destination "$quoted/runs/server-artifacts" "$@"
    ;;
*) usage ;;
esac
