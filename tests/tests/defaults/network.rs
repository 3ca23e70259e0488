//! What `setup` and a job can reach and see of the host.
