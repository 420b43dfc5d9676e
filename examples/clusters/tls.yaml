# A scheduler that runs already.
extends: wpdl-paper
cluster:
  scheduler: tls://scheduler.example.com:8786
  tls: {ca_file: ~/dask/ca.pem, cert: ~/dask/client.pem, key: ~/dask/client.key}
