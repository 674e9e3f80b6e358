//! Time in results: `_time` holds seconds, as a float.

/// To the nearest microsecond.
#[inline]
pub fn to_micros(seconds: f64) -> i64 {
    (seconds * 1e6 + 0.5f64.copysign(seconds)) as i64
}

#[inline]
pub fn to_seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
