//! The shredded column format.
