//! The profiling routes over real connections, in this process and in the two examples.

mod endurance;
mod example;
mod http;
mod interop;
mod leftpad;
mod routes;
mod trace;
mod waste;

cablewatch_profiling::heap_allocator!();
