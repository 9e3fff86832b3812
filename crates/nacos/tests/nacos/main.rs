//! The Nacos protocols, over connections in memory.
#![cfg(test)]

mod grpc;
mod http;
mod support;
