# yaml-language-server: $schema=../schemas/job.schema.json
# 200 small tasks in two jobs, four at a time in each. `gpubatch report last` lists their answers.
command: [sh, -c, 'echo "{\"factors\": $(factor "$0" | cut -d: -f2 | wc -w)}" >"$GPUBATCH_RESULT"', "{{n}}"]
sweep: {n: {range: [1000, 1200]}}
pack: {points_per_job: 100, at_once: 4}
retries: 2
resources: {walltime: 10m}
max_restarts: 3
