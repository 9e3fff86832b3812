//! What every transport does with a message, and with news of its connection.

use std::sync::atomic::Ordering;

use crate::{Event, Health};

const MAX_MESSAGE: usize = 1 << 20;
/// Matching a pattern takes time in proportion to its length, for every known instance.
const MAX_NAME: usize = 1000;

impl Health {
    /// The event in a message. Anything else is counted and skipped.
    pub(crate) fn decode(&self, body: &[u8]) -> Option<Event> {
        let is_sane = |event: &Event| {
            [&event.kind, &event.id, &event.origin_service, event.destination()].iter().all(|it| it.len() <= MAX_NAME)
        };
        let event = (body.len() <= MAX_MESSAGE).then(|| serde_json::from_slice(body).ok()).flatten().filter(is_sane);
        if event.is_none() {
            self.skipped.fetch_add(1, Ordering::Relaxed);
        }
        event
    }

    /// Logs only a change, as a dead broker fails again every few seconds.
    pub(crate) fn set(&self, problem: Option<String>) {
        match (std::mem::replace(&mut *self.problem.lock(), problem.clone()), problem) {
            (Some(_), None) => tracing::info!("the Bus is connected"),
            (before, Some(cause)) if before.as_ref() != Some(&cause) => tracing::warn!(cause, "the Bus is down"),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_an_event_is_counted_and_skipped() {
        let health = Health { problem: None.into(), skipped: 0.into() };
        let event = br#"{"type":"X","originService":"a","destinationService":null,"id":"1","values":{"k":"hunter2"}}"#;
        assert_eq!(format!("{:?}", health.decode(event).unwrap()), "X 1 from a to **");
        let long = format!(r#"{{"type":"X","originService":"a","id":"{}"}}"#, "1".repeat(MAX_NAME + 1));
        for body in [&b""[..], b"\xff", b"[]", br#"{"order":7}"#, long.as_bytes()] {
            assert_eq!(health.decode(body), None);
        }
        assert_eq!(health.skipped.into_inner(), 5);
    }
}
