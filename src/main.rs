//! The `tooljig` binary.

fn main() {}
