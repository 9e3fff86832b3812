//! Nacos's gRPC and HTTP protocols, served from the core's configurations.
