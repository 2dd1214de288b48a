#!/usr/bin/env bash
# Encodes one shard in each task of an array, and leaves it under SHARDS, on a shared disk:
#
#   job=$(sbatch --parsable --array=0-15 encode.sbatch shards corpus/*.jsonl --model M --level word)
#   sbatch --dependency="afterok:$job" --wrap 'embank merge --store bank shards/*.store'
#
# To redo tasks that failed, give their numbers and the whole count: SHARD_COUNT=16 sbatch --array=3,7 ...
#SBATCH --job-name=embank-encode
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=16G
#SBATCH --requeue
set -euo pipefail

shard=$1/$SLURM_ARRAY_TASK_ID.store
shift
[[ -e $shard ]] && exit

# A store is written on the node's own disk. Its backup appears whole or not at all.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
embank encode "$@" --store "$scratch" --shard "$SLURM_ARRAY_TASK_ID/${SHARD_COUNT:-$SLURM_ARRAY_TASK_COUNT}"
embank backup --store "$scratch" "$shard"
