//! Reproducible pseudo-random numbers, for packet loss and for values that differ by device.

/// A fixed pseudo-random number for each pair of inputs (the SplitMix64 finaliser).
#[inline]
pub(super) fn mix(a: u64, b: u64) -> u64 {
    let mut z = (a << 32 ^ b).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}
