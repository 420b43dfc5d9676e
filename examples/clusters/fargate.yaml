# Needs dask-cloudprovider[aws], and an image built from docker/Dockerfile.
# By default this class opens the scheduler's port to the internet: name a security group of your own.
extends: wpdl-paper
cluster:
  type: dask_cloudprovider.aws:FargateCluster
  args:
    image: registry.example.com/pdlab:0.3.0
    region_name: eu-central-1
    security_groups: ["${PDLAB_SECURITY_GROUP}"]
    aws_access_key_id: ${AWS_ACCESS_KEY_ID}
    aws_secret_access_key: ${AWS_SECRET_ACCESS_KEY}
    worker_cpu: 4096
    worker_mem: 8192
  adapt: {minimum: 1, maximum: 16}
