//! Floats by their place in the order of all floats. That is the order of their bits, with the negative ones reversed.

fn reversed_if_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The place of a float. Neighbouring floats have neighbouring places.
pub(crate) fn rank_of(value: f64) -> i64 {
    reversed_if_negative(value.to_bits() as i64)
}

/// The float at a place.
pub(crate) fn float_at(rank: i64) -> f64 {
    f64::from_bits(reversed_if_negative(rank) as u64)
}
