//! The `markova` command line.

fn main() {}
