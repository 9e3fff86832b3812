//! Typed events, the application's own too.

use std::any::{Any, TypeId, type_name};
use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::error::guarded;

/// The most events that a stream keeps for a slow reader.
const BACKLOG: usize = 1024;

/// A reload has changed values. Handles have the new ones by the time that this is delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changed {
    /// Those that were added, removed or changed, sorted.
    pub keys: Vec<String>,
    /// The generation that has them.
    pub generation: u64,
}

/// A reload was refused, and the last good values stay. A refusal that repeats is published once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    /// The error, as it prints.
    pub reason: String,
}

/// A listener has failed or panicked. It stays subscribed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListenerFailed {
    /// The name of the event's type.
    pub event: &'static str,
    /// The error, as it prints.
    pub cause: String,
}

/// Delivers each event to the listeners of its type: events in the order of publishing, and listeners in the order
/// of subscribing. Clones are the same channel.
///
/// ```
/// struct OrderPlaced(u32);
///
/// let events = confluo_client::Events::default();
/// events.listen(|order: &OrderPlaced| println!("order {}", order.0));
/// events.publish(OrderPlaced(7));
/// ```
#[derive(Clone, Default)]
pub struct Events(Arc<Mutex<State>>);

type Event = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct State {
    listeners: Vec<Arc<Listener>>,
    queue: VecDeque<Event>,
    is_delivering: bool,
}

type Call = Box<dyn Fn(&Event) -> Result<(), String> + Send + Sync>;

struct Listener {
    event: TypeId,
    name: &'static str,
    call: Call,
}

/// The means to end a listener. Dropping it does not.
pub struct Subscription {
    events: Weak<Mutex<State>>,
    listener: Weak<Listener>,
}

impl Subscription {
    /// The listener gets no event that is published after this.
    pub fn cancel(&self) {
        if let Some((events, listener)) = self.events.upgrade().zip(self.listener.upgrade()) {
            events.lock().listeners.retain(|other| !Arc::ptr_eq(other, &listener));
        }
    }
}

impl Events {
    /// Calls `listener` with each event of type `E`, on the thread that publishes it.
    pub fn listen<E: Any>(&self, listener: impl Fn(&E) + Send + Sync + 'static) -> Subscription {
        self.try_listen(move |event| {
            listener(event);
            Ok::<_, std::convert::Infallible>(())
        })
    }

    /// The same for a listener that can fail. A failure or a panic is logged and published as [`ListenerFailed`].
    pub fn try_listen<E: Any, F: fmt::Display>(
        &self,
        listener: impl Fn(&E) -> Result<(), F> + Send + Sync + 'static,
    ) -> Subscription {
        self.add::<E>(Box::new(move |event| {
            event.downcast_ref().map_or(Ok(()), &listener).map_err(|it| it.to_string())
        }))
    }

    /// The events of type `E` from now on, for any async runtime. It ends when the last [`Events`] is dropped.
    pub fn stream<E: Any + Send + Sync>(&self) -> EventStream<E> {
        let inbox = Arc::new(Mutex::new(Inbox { events: VecDeque::new(), missed: 0, is_over: false, waker: None }));
        let feed = Feed(inbox.clone());
        let subscription = self.add::<E>(Box::new(move |event| {
            feed.push(event.clone().downcast().ok());
            Ok(())
        }));
        EventStream { inbox, subscription }
    }

    /// Delivers an event before it returns, unless a delivery is under way, which then takes this event too.
    pub fn publish(&self, event: impl Any + Send + Sync) {
        self.enqueue(event);
        self.deliver();
    }

    fn add<E: Any>(&self, call: Call) -> Subscription {
        let listener = Arc::new(Listener { event: TypeId::of::<E>(), name: type_name::<E>(), call });
        let subscription = Subscription { events: Arc::downgrade(&self.0), listener: Arc::downgrade(&listener) };
        self.0.lock().listeners.push(listener);
        subscription
    }

    /// Fixes an event's place in the order while a lock is held that listeners may want.
    pub(crate) fn enqueue(&self, event: impl Any + Send + Sync) {
        self.0.lock().queue.push_back(Arc::new(event));
    }

    pub(crate) fn deliver(&self) {
        let mut state = self.0.lock();
        if std::mem::replace(&mut state.is_delivering, true) {
            return;
        }
        while let Some(event) = state.queue.pop_front() {
            let listeners = state.listeners.iter().filter(|listener| listener.event == (*event).type_id());
            let listeners: Vec<_> = listeners.cloned().collect();
            parking_lot::MutexGuard::unlocked(&mut state, || {
                for listener in listeners {
                    let Err(cause) = guarded(|| (listener.call)(&event)).flatten() else { continue };
                    tracing::error!(event = listener.name, cause, "a listener has failed");
                    if !event.is::<ListenerFailed>() {
                        self.enqueue(ListenerFailed { event: listener.name, cause });
                    }
                }
            });
        }
        state.is_delivering = false;
    }
}

/// Events of one type. It keeps the last 1,024 that have not been read.
pub struct EventStream<E> {
    inbox: Arc<Mutex<Inbox<E>>>,
    subscription: Subscription,
}

struct Inbox<E> {
    events: VecDeque<Arc<E>>,
    missed: u64,
    is_over: bool,
    waker: Option<Waker>,
}

/// Ends the stream when it is dropped.
struct Feed<E>(Arc<Mutex<Inbox<E>>>);

impl<E> Feed<E> {
    fn push(&self, event: Option<Arc<E>>) {
        let mut inbox = self.0.lock();
        inbox.is_over |= event.is_none();
        inbox.events.extend(event);
        if inbox.events.len() > BACKLOG {
            inbox.events.pop_front();
            inbox.missed += 1;
        }
        inbox.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl<E> Drop for Feed<E> {
    fn drop(&mut self) {
        self.push(None);
    }
}

impl<E> EventStream<E> {
    /// How many events were dropped because too many were waiting.
    pub fn missed(&self) -> u64 {
        self.inbox.lock().missed
    }
}

impl<E> futures_core::Stream for EventStream<E> {
    type Item = Arc<E>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Arc<E>>> {
        let mut inbox = self.inbox.lock();
        if inbox.events.is_empty() && !inbox.is_over {
            inbox.waker = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(inbox.events.pop_front())
    }
}

impl<E> Drop for EventStream<E> {
    fn drop(&mut self) {
        self.subscription.cancel();
    }
}
