//! The series that say how a device's last poll ended, and how old its values are.

use super::text::{Line, header};
use crate::{
    store::{Device, Status},
    support::time::Timestamp,
};

pub(super) fn render(out: &mut String, device: &Device, now: Timestamp) {
    let age = |at| now.since(at).as_millis() as f64 / 1000.0;
    let gauge = |out: &mut String, name, help| {
        header(out, name, "gauge", &[help]);
        name
    };
    let name = gauge(out, "cablewatch_device_status", "1 for how the last poll ended.");
    for status in Status::ALL {
        Line::new(out, name)
            .label("status", status.as_str())
            .integer(u8::from(status == device.status));
    }
    let name =
        gauge(out, "cablewatch_device_stale", "1 if the data is missing or older than max_age.");
    Line::new(out, name).integer(u8::from(device.is_stale(now)));
    if let Some(at) = device.collected_at {
        let name = gauge(out, "cablewatch_device_age_seconds", "The age of the data.");
        Line::new(out, name).float(age(at));
    }
    if device.record.sections().next().is_some() {
        let name = gauge(out, "cablewatch_section_stale", "1 if the section is overdue.");
        for section in device.record.sections() {
            let stale = section.is_stale(now, device.max_age);
            Line::new(out, name).label("section", section.name()).integer(u8::from(stale));
        }
        let name = gauge(out, "cablewatch_section_age_seconds", "The age of the section.");
        for section in device.record.sections() {
            Line::new(out, name)
                .label("section", section.name())
                .float(age(section.collected_at()));
        }
    }
}
