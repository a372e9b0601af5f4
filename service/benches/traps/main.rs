//! The receiver of traps on one core, beside what the kernel alone charges for reading them.
//!
//! ```sh
//! cargo bench --bench traps                              # 100,000 a second, for 10 s a row
//! cargo bench --bench traps -- --rate 250000             # or as many as one core can send
//! cargo bench --bench traps -- --rate 1000 --seconds 1   # only shows that it works
//! ```
//!
//! It fails if a trap is misread or unaccounted for. A missed target is reported, and is no
//! failure.

#[cfg(target_os = "linux")]
mod receivers;
#[cfg(target_os = "linux")]
mod run;
#[cfg(target_os = "linux")]
mod storm;
#[expect(dead_code, reason = "it is shared with the other benchmarks")]
#[path = "../support/mod.rs"]
mod support;

fn main() -> anyhow::Result<()> {
    support::process::launch_if_asked()?;
    #[cfg(target_os = "linux")]
    return run::main();
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("the senders need Linux's loopback network");
}
