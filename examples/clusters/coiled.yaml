# Needs coiled, `coiled login`, and an image built from docker/Dockerfile.
# Give no name: runs that share one share a cluster, and the first to end shuts it down.
extends: wpdl-paper
cluster:
  type: coiled:Cluster
  args:
    container: registry.example.com/pdlab:0.3.0
    n_workers: 1
    worker_cpu: 4
    worker_memory: 16 GiB
    idle_timeout: 10 minutes
    spot_policy: spot_with_fallback
  adapt: {minimum: 1, maximum: 16}
