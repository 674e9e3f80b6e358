//! Seeded log corpora for tests and benchmarks.
