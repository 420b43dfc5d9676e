# What prefect.yaml runs each night. Add a `cluster` section from examples/clusters to fit elsewhere.
extends: demo
budget: 6h
alerts:
  notify: ["slack://${SLACK_TOKEN}"]
