"""One flow per kind of job."""
