use std::process::ExitCode;

cablewatch_profiling::heap_allocator!();

fn main() -> ExitCode {
    cablewatch_service::commands::main()
}
