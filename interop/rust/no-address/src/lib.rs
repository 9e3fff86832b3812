//! Stands in for `local_ipaddress`, which learns this host's address by connecting a socket to a public one.

/// Given nothing, the SDK reports 127.0.0.1.
pub fn get() -> Option<String> {
    None
}
