# Needs dask-jobqueue. Jobs use this Python environment, so the nodes must see it.
extends: wpdl-paper
cluster:
  type: dask_jobqueue:SLURMCluster
  args:
    queue: compute
    cores: 16
    processes: 1  # one worker a job, so that a large fold can have all of its memory
    memory: 32GB
    walltime: "08:00:00"
  adapt: {minimum: 0, maximum: 4}
  wait_seconds: 7200  # jobs may queue
