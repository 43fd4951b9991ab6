//! The `markova` command.

fn main() -> std::process::ExitCode {
    markova_cli::run(std::env::args_os()).into()
}
