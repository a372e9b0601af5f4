//! The query string of a scrape.

use std::sync::Arc;

use axum::{extract::Query, http::Uri};

use crate::{
    profile::{Profile, exporter::Module},
    show::http::error::RequestError,
    support::{address::Address, device_id::DeviceId},
};

/// Other parameters are ignored. That includes snmp_exporter's `auth`, since the inventory gives
/// each device its credentials.
pub(super) struct Parameters {
    /// The ids that `target` may stand for, in the order in which to try them.
    pub(super) ids: Vec<DeviceId>,
    pub(super) timestamps: Option<bool>,
    pub(super) fails_if_stale: Option<bool>,
    modules: Vec<String>,
    has_context: bool,
}

impl Parameters {
    pub(super) fn of(uri: &Uri) -> Result<Self, RequestError> {
        let no_target =
            || RequestError::BadRequest("name one device, as in /snmp?target=ID".into());
        let Query::<Vec<(String, String)>>(pairs) =
            Query::try_from_uri(uri).map_err(|_| no_target())?;
        let all = |name| pairs.iter().filter(move |it| it.0 == name).map(|it| it.1.as_str());
        let switch = |name, on: &str, off: &str| match all(name).next_back() {
            Some(value) if value != on && value != off => {
                Err(RequestError::BadRequest(format!("`{name}` is either {on} or {off}")))
            }
            value => Ok(value.map(|it| it == on)),
        };
        let mut targets = all("target");
        let (Some(target), None) = (targets.next(), targets.next()) else {
            return Err(no_target());
        };
        let modules = all("module").flat_map(|list| list.split(',')).filter(|it| !it.is_empty());
        Ok(Self {
            ids: ids(target)?,
            timestamps: switch("timestamps", "true", "false")?,
            fails_if_stale: switch("stale", "fail", "serve")?,
            modules: modules.map(str::to_owned).collect(),
            has_context: all("snmp_context").any(|it| !it.is_empty()),
        })
    }

    /// Those of a device's modules that the scrape asks for: all of them, if it names none.
    pub(super) fn select<'a>(
        &self,
        polled: &'a [Arc<Module>],
    ) -> Result<Vec<&'a Arc<Module>>, RequestError> {
        if self.has_context {
            return Err(RequestError::BadRequest(
                "a scrape cannot choose `snmp_context`; list the device once for each context, with \
                 an id and credentials of its own"
                    .into(),
            ));
        }
        let names = || polled.iter().map(|module| module.name());
        if let Some(missing) = self.modules.iter().find(|it| names().all(|name| name != *it)) {
            let profile = Profile::name_of_modules(names().chain([missing.as_str()]));
            return Err(RequestError::BadRequest(format!(
                "this device is not polled for the module {missing:?}; to add it, give the device \
                 the profile {profile:?} in the inventory of `cablewatch watch`"
            )));
        }
        let is_named = |module: &Module| self.modules.iter().any(|it| it == module.name());
        Ok(polled.iter().filter(|it| self.modules.is_empty() || is_named(it)).collect())
    }
}

/// A target is an id. It may also be an address as snmp_exporter takes it, such as
/// `udp://switch:161`, which then stands for the id that a device at that address has by default.
fn ids(target: &str) -> Result<Vec<DeviceId>, RequestError> {
    let id = target.parse().map_err(|error| RequestError::BadRequest(format!("{error}")))?;
    let by_address = target.parse::<Address>().ok().and_then(|it| it.default_id().ok());
    let mut ids = Vec::from_iter([id].into_iter().chain(by_address));
    ids.dedup();
    Ok(ids)
}
