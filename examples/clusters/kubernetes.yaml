# Needs dask-kubernetes, its operator in the cluster, and an image built from docker/Dockerfile.
extends: wpdl-paper
cluster:
  type: dask_kubernetes.operator:KubeCluster
  args:
    name: "pdlab-{uuid}"  # a cluster of its own for each run
    idle_timeout: 600  # seconds, after which the cluster of a killed run deletes itself
    namespace: default
    image: registry.example.com/pdlab:0.3.0
    n_workers: 1
    worker_command: [dask, worker, --nthreads, "4", --memory-limit, 8GB]
    resources:
      requests: {cpu: "4", memory: 8Gi}
      limits: {cpu: "4", memory: 8Gi}
  adapt: {minimum: 1, maximum: 16}
