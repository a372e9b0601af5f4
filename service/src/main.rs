use std::process::ExitCode;

fn main() -> ExitCode {
    cablewatch_service::commands::main()
}
