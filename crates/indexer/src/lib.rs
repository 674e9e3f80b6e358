//! Shards, hot buckets, merging and the catalogue.
