# ray job submit --runtime-env cluster/runtime-env.yaml --working-dir . -- python -m sweeps run …
#
# The code travels with the job; its packages must be on every node. Ray shows these values to
# whoever can see the job, so credentials belong in the head's own environment, never here.
excludes: [/docs, /notebooks, /runs, /tests]
env_vars:
  RAY_JOB_STOP_WAIT_TIME_S: "60" # lets `ray job stop` wait for the report; Ray's own is 3
