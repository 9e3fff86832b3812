//! The wire messages that Confluo's server and library share. Nothing here knows the server's model.

pub mod bus;
pub mod grpc;
pub mod nacos;
pub mod watch;
