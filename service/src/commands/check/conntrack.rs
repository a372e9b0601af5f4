//! Whether the fleet fits Linux's table of tracked connections.

use std::fs;

use indicatif::HumanCount;

/// This file exists only while a firewall or NAT has loaded connection tracking.
const LIMIT_FILE: &str = "/proc/sys/net/netfilter/nf_conntrack_max";
/// A device has one conntrack entry for each socket that has polled it recently, which is often
/// two.
const ENTRIES_A_DEVICE: u64 = 2;

/// Warns if polling so many devices from this machine could fill the table.
pub(super) fn warn_if_outgrown(devices: u64) {
    let limit = fs::read_to_string(LIMIT_FILE).ok().and_then(|it| it.trim().parse().ok());
    if let Some(warning) = limit.and_then(|limit| warning(devices, limit)) {
        tracing::warn!("{warning}");
    }
}

/// A limit of zero means that there is none.
fn warning(devices: u64, limit: u64) -> Option<String> {
    let needed = devices * ENTRIES_A_DEVICE;
    (limit > 0 && needed > limit).then(|| {
        format!(
            "{} devices can take {} conntrack entries, but this machine has {}, so requests would be dropped; \
             raise net.netfilter.nf_conntrack_max, or exempt UDP port 161 with a notrack rule",
            HumanCount(devices),
            HumanCount(needed),
            HumanCount(limit)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_table_holds_131_072_devices() {
        assert_eq!((warning(131_072, 262_144), warning(1_000_000, 0)), (None, None));
        let text = warning(250_000, 262_144).unwrap();
        assert!(text.starts_with("250,000 devices can take 500,000 conntrack entries"), "{text}");
    }
}
