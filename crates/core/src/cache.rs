//! Caches that are bounded by the memory they hold.

use quick_cache::{OptionsBuilder, Weighter};

/// Few, because an entry larger than one shard's share of the capacity is not kept.
const SHARDS: usize = 4;
/// Charged for the smallest entry, which bounds their number as well as their size.
const LEAST_WEIGHT: usize = 2048;

/// Entries that were asked for only once leave first, so a flood of new names does not push out the working set.
pub(crate) type Cache<K, V> = quick_cache::sync::Cache<K, V, ByWeight>;

/// A value that knows roughly how many bytes it holds.
pub trait Weigh {
    /// The bytes.
    fn weight(&self) -> usize;
}

#[derive(Clone)]
pub(crate) struct ByWeight;

impl<K, V: Weigh> Weighter<K, V> for ByWeight {
    fn weight(&self, _: &K, value: &V) -> u64 {
        (LEAST_WEIGHT + value.weight()) as u64
    }
}

pub(crate) fn bounded<K: Eq + std::hash::Hash, V: Weigh + Clone>(bytes: u64) -> Cache<K, V> {
    let options = OptionsBuilder::new().shards(SHARDS).estimated_items_capacity(8192).weight_capacity(bytes).build();
    let options = options.expect("both capacities are set");
    Cache::with_options(options, ByWeight, Default::default(), Default::default())
}
