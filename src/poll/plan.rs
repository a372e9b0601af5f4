//! What to read from a device, compiled once for any number of devices.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::{oid::OidBuf, snapshot::Layout};

/// One thing to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fetch {
    /// The value of exactly this name.
    Get(OidBuf),
    /// Everything below this name, such as a table's column.
    Column(OidBuf),
    /// Everything below this name; if there is nothing, then as `snmpwalk` does, the name itself.
    Walk(OidBuf),
}

/// A set of things to read. It is cheap to clone.
///
/// A plan learns how large its values and how long its columns usually are, so that replies are
/// full but fit one Ethernet frame. Share one plan between similar devices.
///
/// ```
/// use cablewatch::{Fetch, Plan};
///
/// let plan = Plan::new([
///     Fetch::Get("1.3.6.1.2.1.1.3.0".parse()?),       // sysUpTime
///     Fetch::Column("1.3.6.1.2.1.2.2.1.10".parse()?), // ifInOctets of every interface
///     Fetch::Walk("1.3.6.1.2.1.10.127.1".parse()?),   // all of docsIfMibObjects
/// ]);
/// # Ok::<(), cablewatch::oid::OidError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Plan(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    items: Box<[Item]>,
    layout: Layout,
    /// Not empty for a plan that writes.
    #[cfg(feature = "set")]
    assignments: Vec<Assignment>,
}

/// A name, and the value to write to it.
#[cfg(feature = "set")]
pub(super) type Assignment = (OidBuf, crate::snmp::ValueBuf);

impl Plan {
    /// Compiles a plan. The order does not matter. A part that lies inside a walked one is read
    /// once, as part of that walk, and has no run of its own in the snapshot.
    pub fn new(fetches: impl IntoIterator<Item = Fetch>) -> Self {
        Self(Arc::new(Compiled::new(fetches)))
    }

    /// A plan for some columns of a table. It is empty if `entry` already has the maximum of 256
    /// arcs.
    pub(super) fn table(entry: &OidBuf, columns: &[u32]) -> Self {
        Self::new(columns.iter().filter_map(|&column| entry.join([column]).ok()).map(Fetch::Column))
    }

    /// A plan that writes. It has one placeholder item, which is marked done when the agent
    /// answers.
    #[cfg(feature = "set")]
    pub(super) fn set(assignments: Vec<Assignment>) -> Self {
        let first = assignments.first().map(|(name, _)| Fetch::Get(name.clone()));
        Self(Arc::new(Compiled { assignments, ..Compiled::new(first) }))
    }

    /// What the plan writes, if it does.
    #[cfg(feature = "set")]
    #[inline]
    pub(super) fn assignments(&self) -> Option<&[Assignment]> {
        Some(&self.0.assignments[..]).filter(|it| !it.is_empty())
    }

    /// The items in OID order. No item lies inside an item that is walked.
    #[inline]
    pub(super) fn items(&self) -> &[Item] {
        &self.0.items
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.0.layout
    }
}

impl Compiled {
    fn new(fetches: impl IntoIterator<Item = Fetch>) -> Self {
        let mut items: Vec<_> = fetches.into_iter().map(Item::new).collect();
        items.sort_by(|a, b| (&a.root, a.kind).cmp(&(&b.root, b.kind)));
        items.dedup_by(|later, earlier| {
            let same = later.root == earlier.root;
            if same && earlier.kind == Kind::Column && later.kind != Kind::Column {
                earlier.kind = Kind::Subtree;
            }
            same || (earlier.kind.is_walked()
                && later.root.as_oid().starts_with(earlier.root.as_oid()))
        });
        let layout = Layout::new(items.iter().map(|item| &item.root));
        Self {
            items: items.into(),
            layout,
            #[cfg(feature = "set")]
            assignments: Vec::new(),
        }
    }
}

/// How an item is read. `Subtree` and `Column` are walked, and the other two are single values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Subtree,
    Column,
    /// An OID that ends in `.0`. It is the first possible successor of its parent, so it can be
    /// read as a non-repeater in a GETBULK.
    Scalar,
    Instance,
}

impl Kind {
    pub(super) fn is_walked(self) -> bool {
        matches!(self, Self::Subtree | Self::Column)
    }
}

/// One part of a plan, with the size estimates used to pack it into requests.
#[derive(Debug)]
pub(super) struct Item {
    pub(super) root: OidBuf,
    pub(super) kind: Kind,
    /// The encoded size of one of the item's varbinds in a reply.
    pub(super) width: Estimate,
    /// The column's rows, plus one for the varbind past its end. 0 until a poll has finished the
    /// column.
    pub(super) depth: Estimate,
}

impl Item {
    fn new(fetch: Fetch) -> Self {
        let (root, kind) = match fetch {
            Fetch::Get(name) if matches!(name.as_ber(), [.., ..0x80, 0]) => (name, Kind::Scalar),
            Fetch::Get(name) => (name, Kind::Instance),
            Fetch::Column(root) => (root, Kind::Column),
            Fetch::Walk(root) => (root, Kind::Subtree),
        };
        // A first guess at the size of a varbind, not counting the root OID. A table cell is
        // usually a short index and a number, whereas scalars are often text.
        let guess = match kind {
            Kind::Column => 12,
            Kind::Subtree => 24,
            Kind::Scalar | Kind::Instance => 56,
        };
        let width = Estimate(AtomicU32::new(root.as_ber().len() as u32 + guess));
        Self { root, kind, width, depth: Estimate(AtomicU32::new(0)) }
    }
}

/// A running estimate that tracks the larger values of recent polls. Results are correct whatever
/// its value; an accurate estimate only saves requests.
#[derive(Debug)]
pub(super) struct Estimate(AtomicU32);

impl Estimate {
    #[inline]
    pub(super) fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Adds a sample. The estimate rises to a larger sample at once, and moves an eighth of the way
    /// towards a smaller one.
    #[inline]
    pub(super) fn observe(&self, seen: u32) {
        let old = self.get();
        if seen != old {
            self.0.store(seen.max(old - old.saturating_sub(seen).div_ceil(8)), Relaxed);
        }
    }
}
