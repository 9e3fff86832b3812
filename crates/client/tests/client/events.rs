//! Listeners and streams.

use std::sync::Arc;

use confluo_client::{Changed, Events, ListenerFailed, Rejected};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;

use crate::Home;

#[test]
fn listeners_run_in_order_whatever_the_others_do() {
    let home = Home::with("a: 1");
    let config = home.builder().load().unwrap();
    let (a, log, events) = (config.live::<u8>("a").unwrap(), Arc::new(Mutex::new(Vec::new())), config.events());
    let noting = || {
        let log = log.clone();
        move |line: String| log.lock().push(line)
    };
    events.listen(|_: &Changed| panic!("oops"));
    events.try_listen(|_: &Changed| Err("no"));
    let (note, inner, value) = (noting(), config.clone(), a.clone());
    let reloading = events.listen(move |changed: &Changed| {
        note(format!("{:?} {} {:?}", changed.keys, *value.read(), inner.reload()));
    });
    let note = noting();
    events.listen(move |failed: &ListenerFailed| note(failed.cause.clone()));
    let note = noting();
    events.listen(move |rejected: &Rejected| note(rejected.reason[..2].to_owned()));

    home.change(&config, "a: 2").unwrap();
    reloading.cancel();
    (0..2).for_each(|_| drop(home.change(&config, "a: x").unwrap_err()));
    assert_eq!(*log.lock(), [r#"["a"] 2 Ok([])"#, "it panicked: oops", "no", "a "]);
}

#[test]
fn a_stream_keeps_the_newest_events_and_ends_with_its_channel() {
    let events = Events::default();
    let mut numbers = events.stream::<u32>();
    assert!(numbers.next().now_or_never().is_none());
    events.publish("another type");
    (0..1030_u32).for_each(|number| events.publish(number));
    drop(events);
    assert_eq!(numbers.missed(), 6);
    let all = numbers.map(|number| *number).collect::<Vec<_>>().now_or_never().unwrap();
    assert_eq!(all, Vec::from_iter(6..1030));
}

#[cfg(feature = "actuator")]
#[tokio::test]
async fn the_actuator_is_closed_masked_and_honest() {
    let home = Home::with("password: hunter2\nsize: 1");
    let config = home.builder().load().unwrap();
    let _size = config.live::<u8>("size").unwrap();
    let router: axum::Router = config.actuator(|request| request.headers.contains_key("x-operator"));
    let ask = async |method: &str, path: &str, header: &str| {
        let request = axum::extract::Request::builder().method(method).uri(path).header(header, "1");
        let response = tower::ServiceExt::oneshot(router.clone(), request.body(String::new()).unwrap()).await.unwrap();
        let status = response.status().as_u16();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        (status, String::from_utf8(body.into()).unwrap())
    };
    home.write("application.yml", "password: hunter3\nsize: 1");
    assert_eq!(ask("POST", "/actuator/refresh", "x-stranger").await.0, 403);
    assert_eq!(ask("POST", "/actuator/refresh", "x-operator").await, (200, r#"["password"]"#.into()));
    for path in ["/actuator/env", "/actuator/env/password"] {
        assert_eq!(ask("GET", path, "x-stranger").await.0, 403);
        let (_, body) = ask("GET", path, "x-operator").await;
        assert!(body.contains("password (application.yml:1:11)") && !body.contains("hunter"), "{body}");
    }
    home.write("application.yml", "size: hunter4");
    let (status, body) = ask("POST", "/actuator/refresh", "x-operator").await;
    assert!(status == 500 && body.contains("size (application.yml:1:7)") && !body.contains("hunter"), "{body}");
    assert!(ask("GET", "/actuator/health", "x-operator").await.1.contains(r#""rejected":true"#));
}
