//! The `tooljig` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    tooljig::cli::run()
}
