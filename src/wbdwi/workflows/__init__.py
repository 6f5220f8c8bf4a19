"""One plain function a job: read, compute, write."""
