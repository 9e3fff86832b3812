//! Quotas.

use confluo_env::DataSize;
use confluo_store::Sqlite;
use tokio::task::JoinSet;

use super::*;

async fn limited(store: Store, quotas: &[Quota]) -> Configs {
    Configs::open(store, Settings { quotas: quotas.to_vec(), ..Settings::default() }).await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_count_is_exact_among_racing_nodes() {
    let driver = Arc::new(Sqlite::in_memory().unwrap());
    let quotas = [Quota { namespace: "*".into(), max_count: Some(7), ..Quota::default() }];
    let mut writers = JoinSet::new();
    for node in 0..3 {
        let configs = limited(Store::new(driver.clone()).await.unwrap(), &quotas).await;
        for n in 0..20 {
            let configs = configs.clone();
            writers.spawn(async move { configs.publish(publish(&format!("dev/G{n}/{node}"), "x"), &ops()).await });
        }
    }
    let outcomes = writers.join_all().await;
    assert_eq!(outcomes.iter().flatten().count(), 7);
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Err(ConfigError::OverQuota(_)))).count(), 53);
}

#[tokio::test]
async fn sizes_are_limited_by_the_most_specific_quota_and_may_always_shrink() {
    let (store, unlimited) = open().await;
    put(&unlimited, "G/old", "123456789012").await;
    let group = |name: &str, max_bytes| Quota {
        group: Some(name.into()),
        max_bytes: Some(DataSize(max_bytes)),
        ..Quota::default()
    };
    let each = Quota { max_size: Some(DataSize(20)), ..Quota::default() };
    let configs = limited(store, &[group("*", 10), group("BIG", 100), each]).await;

    let refusal = configs.publish(publish("G/new", "1"), &ops()).await.unwrap_err().to_string();
    assert_eq!(refusal, "group `G` of namespace `public` may hold at most 10 bytes, and this would make 13");
    put(&configs, "G/old", "12345678901").await;
    let swap = vec![Edit::Remove(key("G/old")), Edit::Publish(publish("G/new", "1234567890"))];
    configs.write(swap, &ops()).await.unwrap();
    assert!(matches!(configs.publish(beta("G/new", "1"), &ops()).await, Err(ConfigError::OverQuota(_))));

    put(&configs, "BIG/a", &"x".repeat(20)).await;
    let too_large = configs.publish(publish("BIG/b", &"x".repeat(21)), &ops()).await;
    assert_eq!(too_large, Err(ConfigError::TooLarge { key: key("BIG/b"), limit: 20 }));
    put(&configs, "elsewhere/G/a", &"x".repeat(21)).await;
}
