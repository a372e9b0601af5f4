use std::process::ExitCode;

cablewatch::profiling::heap_allocator!();

fn main() -> ExitCode {
    cablewatch_service::commands::main()
}
