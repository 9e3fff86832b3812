//! Connections that wait for the next round. Their number is bounded by that of the rounds under way.

use parking_lot::Mutex;

use crate::keyed::Fault;

pub(super) struct Idle<C>(Mutex<Vec<C>>);

impl<C> Default for Idle<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> Idle<C> {
    /// One that has waited may have been closed or demoted, so only a new one's failure counts. None is kept after a
    /// failure or a timeout.
    pub(super) async fn with<T, Work: Future<Output = Result<(C, T), Fault>>>(
        &self,
        connect: impl Future<Output = Result<C, Fault>>,
        work: impl Fn(C) -> Work,
    ) -> Result<T, Fault> {
        let waiting = self.0.lock().pop();
        let reused = match waiting {
            Some(connection) => work(connection).await.ok(),
            None => None,
        };
        let (connection, answer) = match reused {
            Some(done) => done,
            None => work(connect.await?).await?,
        };
        self.0.lock().push(connection);
        Ok(answer)
    }
}
