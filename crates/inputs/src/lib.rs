//! A module per protocol that brings events in.
