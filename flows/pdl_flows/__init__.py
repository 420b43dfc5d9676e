"""The Prefect flows, their cluster and servers, and the command line."""
