//! Layered, typed settings in Splunk's .conf dialect.
