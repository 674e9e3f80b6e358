//! Plans and runs searches.
