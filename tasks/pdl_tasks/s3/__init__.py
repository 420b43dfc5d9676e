"""A home on S3: a working copy on this machine, kept in step with the bucket by whoever holds the lease."""
