//! Typed values across reloads.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;

use crate::Home;

#[derive(Deserialize)]
struct Pool {
    min: u32,
    max: u32,
}

#[test]
fn a_reload_swaps_all_or_nothing_and_names_every_problem() {
    let home = Home::with("pool: {min: 1, max: 2}\nworkers: 4\nname: a");
    let config = home.builder().require(["name"]).load().unwrap();
    let (pool, workers) = (config.live::<Pool>("pool").unwrap(), config.live::<u8>("workers").unwrap());

    let error = home.change(&config, "pool: {min: x}\nworkers: 400\nname: b").unwrap_err();
    let lines: Vec<_> = error.lines().map(|line| line.split(": ").next().unwrap()).collect();
    assert_eq!(lines, ["pool.min (application.yml:1:13)", "pool.max", "workers (application.yml:2:10)"]);
    assert_eq!(config.status().rejected, Some(error));
    assert!(home.change(&config, "pool: {min: 1, max: 9}\nworkers: [").unwrap_err().starts_with("application.yml:2"));
    assert_eq!(home.change(&config, "pool: {min: 1, max: 9}\nworkers: 5").unwrap_err(), "name: not set");
    assert_eq!((pool.read().max, *workers.read(), config.snapshot().generation()), (2, 4, 1));

    assert_eq!(home.change(&config, "pool: {min: 1, max: 9}\nworkers: 5\nname: a").unwrap(), ["pool.max", "workers"]);
    assert_eq!((pool.read().max, *workers.read(), config.status().rejected), (9, 5, None));
    drop(workers);
    assert!(home.change(&config, "pool: {min: 1, max: 9}\nworkers: many\nname: a").is_ok());
}

#[test]
fn removed_keys_go_and_untouched_values_stay_the_same_object() {
    let home = Home::with("routes: {a: 1, b: 2}\nid: ${random.uuid}\nurl: http://${host}\nhost: one");
    let config = home.builder().load().unwrap();
    let routes = config.live::<BTreeMap<String, u8>>("routes").unwrap();
    let (id, url) = (config.live::<String>("id").unwrap(), config.live::<String>("url").unwrap());
    let first_id = id.get();
    let changed = home.change(&config, "routes: {a: 1}\nid: ${random.uuid}\nurl: http://${host}\nhost: two");
    assert_eq!(changed.unwrap(), ["host", "routes.b", "url"]);
    assert_eq!((routes.read().len(), url.read().as_str()), (1, "http://two"));
    assert!(Arc::ptr_eq(&first_id, &id.get()));
}

#[test]
fn a_derived_object_lives_until_its_last_user_is_done() {
    let home = Home::with("size: 1\nother: 1");
    let config = home.builder().load().unwrap();
    let other = config.live::<u8>("other").unwrap();
    let build = |size: &u32| match size {
        0 => panic!("an empty pool"),
        99 => Err("too large for hunter2"),
        size => Ok(vec![0_u8; *size as usize]),
    };
    let pool = config.live("size").unwrap().derive(build).unwrap();
    let (user, old) = (pool.get(), Arc::downgrade(&pool.get()));

    assert!(home.change(&config, "size: 0\nother: 2").unwrap_err().ends_with("it panicked: an empty pool"));
    home.write("application.yml", "size: 99\nother: 2");
    assert!(!config.reload().unwrap_err().redacted().contains("hunter2"));
    assert_eq!(*other.read(), 1);

    home.change(&config, "size: 2\nother: 2").unwrap();
    assert_eq!((user.len(), pool.read().len()), (1, 2));
    drop(user);
    assert!(old.upgrade().is_none());
}

#[test]
fn under_constant_reloads_readers_see_whole_valid_generations() {
    let text = |number: u32, max: u32| format!("pool: {{min: {number}, max: {max}}}\nmirror: {number}");
    let home = Home::with(&text(0, 1));
    let config = home.builder().load().unwrap();
    let pool = config.live_checked("pool", |pool: &Pool, violations| {
        if pool.max != pool.min + 1 {
            violations.add("max", "must follow min");
        }
    });
    let (pool, mirror) = (pool.unwrap(), config.live::<u32>("mirror").unwrap());
    let double = mirror.derive(|&number| if number % 7 == 3 { Err("unlucky") } else { Ok(2 * number) }).unwrap();
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let read = || {
            let mut seen = std::collections::BTreeSet::new();
            while !is_done.load(Ordering::Relaxed) {
                let now = config.snapshot();
                let number = now[&pool].min;
                assert_eq!((now[&pool].max, now[&mirror], now[&double]), (number + 1, number, 2 * number));
                assert!(number % 5 != 4 && number % 7 != 3 && seen.last().is_none_or(|last| *last <= number));
                assert!(*mirror.read() >= number);
                seen.insert(number);
                std::thread::yield_now();
            }
            seen.len()
        };
        let readers = [scope.spawn(read), scope.spawn(read)];
        let change = |number| home.change(&config, &text(number, if number % 5 == 4 { 0 } else { number + 1 })).is_ok();
        let taken = (1..=700).filter(|&number| change(number)).count();
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(taken, 480);
        readers.into_iter().for_each(|reader| assert!(reader.join().unwrap() > 1));
    });
}

#[cfg(feature = "async")]
#[tokio::test]
async fn an_object_can_be_built_by_async_code() {
    let home = Home::with("size: 1");
    let config = home.builder().load().unwrap();
    let connect = async |size: Arc<u32>| {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        if *size == 0 { Err("empty") } else { Ok(*size * 10) }
    };
    let pool = config.live("size").unwrap().derive_async(connect).await.unwrap();
    for (size, is_taken) in [(2, true), (0, false)] {
        home.write("application.yml", &format!("size: {size}"));
        assert_eq!((config.reload_async().await.is_ok(), *pool.read()), (is_taken, 20));
    }
}

#[cfg(feature = "cipher")]
#[test]
fn cipher_text_is_opened_or_refused() {
    let keys = confluo_cipher::Keys::load(&confluo_cipher::Settings::symmetric("key"), &[]).unwrap();
    let home = Home::with(&format!("password: '{{cipher}}{}'", keys.encrypt("hunter2").unwrap()));
    let load = |name, value| home.builder().variables([(name, value)]).environment();
    assert_eq!(load("ENCRYPT_KEY", "key").unwrap().bind::<String>("password").unwrap(), "hunter2");
    assert_eq!(load("PASSWORD", "other").unwrap().bind::<String>("password").unwrap(), "other");
    assert!(load("A", "b").unwrap_err().to_string().starts_with("password (application.yml:1:11): "));
}
