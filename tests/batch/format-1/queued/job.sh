#!/bin/bash
#PBS -N queued
#PBS -l select=1:ncpus=1:mpiprocs=1:ompthreads=1:ngpus=1
#PBS -l place=scatter
#PBS -r y
#PBS -W depend=afterany:12.server
#PBS -S /bin/bash
#PBS -j oe
#PBS -k oed
#PBS -o @HOME@/queued/scheduler.log

# Written by gpubatch for the site pbs, from @HOME@/queued.yaml
trap : USR1 # a warning before the launch must not kill the job
gpubatch=@BIN@/gpubatch
export PATH=${gpubatch%/*}:$PATH
export GPUBATCH_JOB_DIR=@HOME@
export GPUBATCH_RUN_DIR=@HOME@/queued
export GPUBATCH_RESULT=$GPUBATCH_RUN_DIR/result.json
mkdir -p "$GPUBATCH_RUN_DIR" && cd "$GPUBATCH_RUN_DIR" || exit
exec >>job.log 2>&1
rm -f record.json result.json

echo "start: $(date '+%F %T %Z'), job $PBS_JOBID"
echo "host:  $(hostname)"
echo "nodes: $(sort -u "$PBS_NODEFILE" | paste -sd ' ')"
echo "GPUs:  1 a node, CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-(unset)}"
nvidia-smi --list-gpus 2>/dev/null

# The runs before this one may have gone on in later jobs. If so, this one queues again.
PATH=@STAND_INS@:$PATH "$gpubatch" await-runs pbs "$0" @HOME@/pi || exit

# end-job logs the end and sees to record.json. From a trap, it can only record a failure.
trap '"$gpubatch" end-job --early command $? $SECONDS; exit $?' EXIT
trap 'exit 143' TERM

export OMP_NUM_THREADS=1

SECONDS=0
mpirun -n 1 --bind-to none --map-by ppr:1:node --hostfile "$PBS_NODEFILE" -x PATH \
    ${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH} -x OMP_NUM_THREADS -x PBS_JOBID -x GPUBATCH_JOB_DIR \
    -x GPUBATCH_RUN_DIR -x GPUBATCH_RESULT \
  "$gpubatch" bind-gpu ascending 1 \
  sh -c '[ -e once ] || { touch once; exit 75; }' &
# bash runs a trap only between commands or during wait, which the signal then cuts short.
trap 'kill -USR1 $! 2>/dev/null' USR1
trap 'wait $!; exit 143' TERM
while kill -0 $! 2>/dev/null; do wait $!; done
wait $!
status=$?

trap - EXIT
"$gpubatch" end-job command "$status" "$SECONDS"
status=$?
((status == 75)) || exit "$status" # 75: stopped early, with the work saved
PATH=@STAND_INS@:$PATH "$gpubatch" restart-job pbs "$0" 1
exit 75
