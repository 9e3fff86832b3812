//! Systems whose file events arrive late, and so cannot vouch that nothing changed.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{Interest, Listener};

pub(crate) fn deliver() {}

pub(super) enum Subscriptions {}

impl Subscriptions {
    pub(super) fn new(_: Arc<dyn Listener>) -> Option<Self> {
        None
    }

    pub(super) fn add(&mut self, _: &Path, _: Interest) -> io::Result<()> {
        match *self {}
    }
}
