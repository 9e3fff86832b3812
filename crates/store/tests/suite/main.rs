//! The store, from outside. `contract` is what every driver must pass.

#![cfg(test)]

mod backup;
mod contract;
mod directory;
mod model;

/// Runs the whole contract on drivers made by `$driver`, an expression that may use the empty directory `$dir`.
macro_rules! driver_suite {
    ($name:ident, |$dir:ident| $driver:expr) => {
        mod $name {
            driver_suite!(@tests |$dir| $driver;
                contract::guards_decide_all_or_nothing,
                contract::one_of_many_racing_writers_wins,
                contract::bad_proposals_are_refused,
                contract::pages_stay_at_one_revision,
                contract::large_values_shorten_pages,
                contract::compaction_by_age_keeps_current_values,
                contract::views_show_a_commit_before_it_returns,
                contract::an_abandoned_commit_still_reaches_views,
                contract::a_node_catches_up_with_another,
                model::random_work_matches_a_model
            );
        }
    };
    (@tests |$dir:ident| $driver:expr; $($module:ident::$test:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            let directory = tempfile::tempdir().unwrap();
            let $dir = directory.path();
            crate::$module::$test(std::sync::Arc::new($driver)).await;
        }
    )*};
}

driver_suite!(sqlite, |dir| confluo_store::Sqlite::open(dir).unwrap());
driver_suite!(sqlite_in_memory, |_dir| confluo_store::Sqlite::in_memory().unwrap());
