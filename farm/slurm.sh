#!/usr/bin/env bash
#SBATCH --job-name=vcap
#SBATCH --cpus-per-task=2
#SBATCH --requeue
#
# One task of a Slurm array: checks the scene, then renders its share of the frames. docs/farms.md has the details.
#
#   sbatch --array=1-8 slurm.sh shots shot.blend OUT [options of `-c vcap render`, such as --cameras A,B]
#   sbatch --array=1-8 slurm.sh frames shot.blend OUT [options of Blender, such as -E CYCLES]
#
# BLENDER names the program. To run some tasks again, give CHUNKS too: CHUNKS=8 sbatch --array=3,7 ...
set -euo pipefail

fail() {
  echo "Error: $1" >&2
  exit "${2:-1}"
}

[[ $# -ge 3 && $1 =~ ^(shots|frames)$ && -v SLURM_ARRAY_TASK_ID ]] ||
  fail "Run it as: sbatch --array=1-N slurm.sh shots|frames FILE.blend OUT" 2
[[ -v CHUNKS || ($SLURM_ARRAY_TASK_MIN == 1 && $SLURM_ARRAY_TASK_MAX == "$SLURM_ARRAY_TASK_COUNT") ]] ||
  fail "Number the tasks from 1 with no gaps, or set CHUNKS to the number that the frames are shared among." 2
[[ -f $2 ]] || fail "$2 is not a file on $HOSTNAME."
kind=$1 blend=$(realpath -s -- "$2") out=$(realpath -m -- "$3")
shift 3
chunk=$SLURM_ARRAY_TASK_ID/${CHUNKS:-$SLURM_ARRAY_TASK_MAX}
blender=("${BLENDER:-blender}" -b "$blend")
# The tasks share one cache, where `pack` puts it, so that each take is prepared once.
export VCAP_CACHE=${VCAP_CACHE:-${blend%/*}/cache}

if [[ $kind == shots ]]; then
  "${blender[@]}" -c vcap check --shots --chunk "$chunk"
  exec "${blender[@]}" -c vcap render --chunk "$chunk" -o "$out" "$@"
fi

checked=$("${blender[@]}" -c vcap check --baked --chunk "$chunk")
echo "$checked"
[[ $checked != *"This chunk has no frames"* ]] || exit 0
[[ $checked =~ Ready\ to\ render\ frames\ ([0-9]+)\ to\ ([0-9]+) ]] || fail "The check did not name the frames."

# Blender writes a frame in place, and reports it saved even on a full disk. Frames join OUT once all are there.
scratch=$out/.task-${chunk/\//-of-}
rm -rf -- "$scratch"
mkdir -p -- "$scratch"
trap 'rm -rf -- "$scratch"' EXIT
"${blender[@]}" "$@" -o "$scratch/" -s "${BASH_REMATCH[1]}" -e "${BASH_REMATCH[2]}" -a 2>&1 |
  awk '{ print; fflush() } /cannot save|^Error|^VCap: Error/ { failed = 1 } END { exit failed }' ||
  fail "Blender could not render chunk $chunk."
[[ -z $(find "$scratch" -empty) ]] && head -c 4M /dev/zero >"$scratch/.room" ||
  fail "The disk of $out is full, so frames may be cut short. Free some space."
mv -f -- "$scratch"/* "$out"
