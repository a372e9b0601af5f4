//! Finds the objects that no device had in a run of `poll`. An agent answers a mistyped OID just as
//! it does one that it lacks, so nothing else would reveal it.

use std::{collections::BTreeMap, sync::Arc};

use cablewatch::{OidBuf, Snapshot};

use crate::profile::{Catalogue, Profile};

const MAX_WARNINGS: usize = 10;

#[derive(Clone)]
pub(super) struct AbsentObjects {
    /// The objects of which no value has been seen yet, in the order of their OIDs.
    unseen: Vec<Unseen>,
}

#[derive(Clone)]
struct Unseen {
    target: OidBuf,
    name: Option<String>,
    /// Whether `target` is from a module of `snmp.yml`. Its walk is then polled as several runs.
    is_of_module: bool,
    /// Whether a device has said that it lacks the object. A timeout says nothing.
    is_denied: bool,
}

impl AbsentObjects {
    pub(super) fn new(profiles: &[Arc<Profile>]) -> Self {
        let own = profiles.iter().filter(|profile| profile.modules.is_empty());
        let objects = own.flat_map(|profile| profile.objects()).map(|it| (it.target(), Some(it)));
        // A module has a metric for everything in the subtrees that it walks, and devices lack many
        // of them. So only a whole walk, or a get, counts as absent.
        let modules = profiles.iter().flat_map(|profile| &profile.modules);
        let roots = modules.flat_map(|it| it.walks.iter().chain(&it.gets)).map(|it| (it, None));
        // `--walk iso` becomes a walk of each arc below it, and few devices have more than one.
        let objects = roots.chain(objects).filter(|(target, _)| target.arcs().count() > 2);
        let objects = BTreeMap::from_iter(objects);
        let known = Catalogue::with_profiles(profiles.iter().map(Arc::as_ref));
        let unseen = objects.into_iter().map(|(target, object)| {
            let own_name = object.filter(|it| !it.is_anonymous()).map(|it| it.name.as_str());
            let name = own_name.or_else(|| known.branch_name(target)).map(str::to_owned);
            Unseen {
                target: target.clone(),
                name,
                is_of_module: object.is_none(),
                is_denied: false,
            }
        });
        Self { unseen: unseen.collect() }
    }

    /// Takes note of one device's values. It costs nothing once every object has been seen.
    pub(super) fn note(&mut self, values: Snapshot<'_>) {
        let mut runs = values.runs().peekable();
        self.unseen.retain_mut(|object| {
            let target = object.target.as_oid();
            while runs.next_if(|run| run.root() < target).is_some() {}
            let is_of_module = object.is_of_module;
            let mut own = runs.clone().take_while(|run| {
                run.root() == target || (is_of_module && run.root().starts_with(target))
            });
            object.is_denied |= own.clone().any(|run| run.is_complete());
            own.all(|run| run.is_empty())
        });
    }

    /// Combines what two threads have seen.
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.unseen.retain_mut(|ours| {
            let theirs = other.unseen.binary_search_by(|it| it.target.cmp(&ours.target));
            theirs.map(|at| ours.is_denied |= other.unseen[at].is_denied).is_ok()
        });
        self
    }

    /// The user's own objects come first. A built-in one cannot be mistyped, and a built-in profile
    /// may read many that a model lacks.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut absent = Vec::from_iter(self.unseen.iter().filter(|object| object.is_denied));
        absent.sort_by_key(|it| Catalogue::built_in().lookup(it.target.as_oid()).is_some());
        let warning = |Unseen { target, name, .. }: &Unseen| match name {
            Some(name) => format!("no device had {name} ({target})"),
            None => format!("no device had {target}"),
        };
        let mut warnings = Vec::from_iter(absent.iter().copied().take(MAX_WARNINGS).map(warning));
        if let more @ 1.. = absent.len().saturating_sub(MAX_WARNINGS) {
            warnings.push(format!("there are {more} more objects that no device had"));
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use cablewatch::{Value, snapshot::SnapshotBuilder};

    use super::*;

    #[test]
    fn an_object_that_any_thread_has_seen_is_not_absent() {
        let profile = Profile::ad_hoc(&["sysContact", "sysName", "sysLocation"], &[""; 0]).unwrap();
        let profiles = [Arc::new(profile)];
        let thread = |present: &str| {
            let (mut absent, mut values) = (AbsentObjects::new(&profiles), SnapshotBuilder::new());
            for object in profiles[0].objects() {
                let oid = object.target().as_oid();
                let value = (object.name == present).then_some((oid, Value::Integer(1)));
                values.push_run(oid, value).unwrap();
            }
            absent.note(values.finish().as_snapshot());
            absent
        };
        let all =
            AbsentObjects::new(&profiles).merge(thread("sysContact")).merge(thread("sysName"));
        assert_eq!(all.warnings(), ["no device had sysLocation (1.3.6.1.2.1.1.6.0)"]);
    }
}
