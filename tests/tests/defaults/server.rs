//! Approvals, stops and stored data on the server.
