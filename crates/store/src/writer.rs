//! Group commit: one task takes every waiting proposal, makes them durable together, updates the views and replies.
//!
//! Because this task does the work, a caller that goes away cannot leave a commit half shown.

use std::sync::Weak;

use tokio::sync::{mpsc, oneshot};

use crate::store::Shared;
use crate::{Proposal, Revision, StoreError};

/// The most proposals that wait, and the most that share a sync. Further writers wait for room.
pub(crate) const MAX_BATCH: usize = 1024;

type Outcome = Result<Revision, StoreError>;
pub(crate) type Request = (Proposal, oneshot::Sender<Outcome>);

/// Ends when the last handle to the store is dropped.
pub(crate) async fn run(shared: Weak<Shared>, mut queue: mpsc::Receiver<Request>) {
    let mut requests = Vec::new();
    while queue.recv_many(&mut requests, MAX_BATCH).await > 0 {
        let Some(shared) = shared.upgrade() else { return };
        let (batch, replies): (Vec<_>, Vec<_>) = requests.drain(..).unzip();
        let outcomes = write(&shared, batch).await.unwrap_or_else(|error| {
            tracing::error!(%error, "the store refused {} writes", replies.len());
            vec![Err(error); replies.len()]
        });
        // A caller that has its reply may drop the store and expect the directory to be free.
        drop(shared);
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome);
        }
    }
}

async fn write(shared: &Shared, batch: Vec<Proposal>) -> Result<Vec<Outcome>, StoreError> {
    let appended = shared.driver.append(batch).await?;
    let mut views = shared.views.lock().await;
    appended.outcomes.iter().flatten().for_each(|commit| views.offer(commit));
    views.reach(&*shared.driver, appended.head).await?;
    Ok(appended.outcomes.into_iter().map(|outcome| outcome.map(|commit| commit.revision)).collect())
}
