//! The management REST API and its users.
