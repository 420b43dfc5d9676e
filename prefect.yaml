# A nightly run on a Prefect work pool. Replace the example addresses, then:
#
#   prefect work-pool create pdlab-process --type process
#   prefect deploy --name nightly
#   prefect worker start --pool pdlab-process
#
# pdlab must be installed, with its s3 extra, where the run starts. Secrets, such as AWS keys, belong in that
# place's environment, not in this file.
definitions:
  nightly: &nightly
    entrypoint: pdl_flows.benchmark.benchmark_flow
    parameters: &parameters
      config: nightly.yaml
      home: s3://example-bucket/home
    schedules:
      - {cron: "0 2 * * *", timezone: UTC}
    # The config, with any tables and modules beside it, comes from the bucket.
    pull:
      - pdl_flows.deploy.pull_from_bucket: {url: s3://example-bucket/input}
  image: &image registry.example.com/pdlab:0.3.0  # built from docker/Dockerfile
  env: &env
    MLFLOW_TRACKING_URI: https://mlflow.example.com

deployments:
  - <<: *nightly
    name: nightly
    parameters: {<<: *parameters, config: examples/deploy/nightly.yaml}
    # This one takes its config from a repository. The image has no git.
    pull:
      - prefect.deployments.steps.git_clone: {repository: https://git.example.com/pdlab.git}
    work_pool:
      name: pdlab-process
      job_variables: {env: *env}

  - <<: *nightly
    name: nightly-docker
    work_pool:
      name: pdlab-docker
      job_variables: {image: *image, env: *env, auto_remove: true, mem_limit: 8g}

  - <<: *nightly
    name: nightly-kubernetes
    work_pool:
      name: pdlab-kubernetes
      job_variables:
        image: *image
        env: *env
        namespace: default
        service_account_name: pdlab  # which may use the bucket, and create Dask clusters
        memory_request: 8Gi
        finished_job_ttl: 3600
