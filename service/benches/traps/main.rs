//! How many traps a second the receiver takes.

fn main() {}
