# Needs coiled, `coiled login`, and an image built from docker/Dockerfile.
extends: wpdl-paper
cluster:
  type: coiled:Cluster
  args:
    name: pdlab
    container: registry.example.com/pdlab:0.3.0
    n_workers: 1
    worker_cpu: 4
    worker_memory: 16 GiB
    spot_policy: spot_with_fallback
  adapt: {minimum: 1, maximum: 16}
