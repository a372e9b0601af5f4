//! The fields that DOCSIS puts in sysDescr: `text <<HW_REV: 1.0; VENDOR: Example; ...>> text`.

const SEPARATOR: &str = "\u{1f}";

/// A modem's vendor, model and firmware version. The text comes from the device, and is not
/// escaped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Description<'a> {
    pub vendor: Option<&'a str>,
    pub model: Option<&'a str>,
    pub firmware: Option<&'a str>,
}

impl<'a> Description<'a> {
    /// A field that is missing or empty is `None`. If a field appears twice, the first value is
    /// used.
    pub fn parse(sys_descr: &'a str) -> Self {
        let mut description = Self::default();
        let Some((_, rest)) = sys_descr.split_once("<<") else { return description };
        // sysDescr is limited to 255 bytes. If the closing brackets are missing, the last field may
        // have been truncated, so it is dropped.
        let whole = rest.rsplit_once(">>").or_else(|| rest.rsplit_once(';'));
        let fields = whole.map_or("", |(fields, _)| fields).split(';');
        for (name, text) in fields.filter_map(|field| field.split_once(':')) {
            let Self { vendor, model, firmware } = &mut description;
            let slots = [("VENDOR", vendor), ("MODEL", model), ("SW_REV", firmware)];
            let slot = slots.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
            if let Some((_, slot)) = slot {
                *slot = slot.or(Some(text.trim()).filter(|text| !text.is_empty()));
            }
        }
        description
    }

    /// Appends the fields as one text, for the database. They must have no control characters but
    /// white space.
    pub fn encode(&self, out: &mut String) {
        let [vendor, model, firmware] =
            [self.vendor, self.model, self.firmware].map(Option::unwrap_or_default);
        out.extend([vendor, SEPARATOR, model, SEPARATOR, firmware]);
    }

    pub fn decode(text: &'a str) -> Self {
        let mut fields = text.split(SEPARATOR);
        let [vendor, model, firmware] = [(); 3].map(|()| fields.next().filter(|it| !it.is_empty()));
        Self { vendor, model, firmware }
    }
}
