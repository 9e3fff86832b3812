//! The nodes of this installation.

use axum::Json;

use crate::wire::{Cluster, Node};
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().add("GET /cluster", "List the nodes", show)
}

/// A server runs alone, so this node is all that there is.
async fn show(parts: State) -> Json<Cluster> {
    let node = Node {
        address: parts.address.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        started_ms: parts.started_ms,
        ready: *parts.ready.borrow(),
        revision: *parts.store.head().borrow(),
    };
    Json(Cluster { nodes: vec![node] })
}
