//! Whatever index and value a device sends, a module makes short labels and finite numbers of them.

use cablewatch::Value;
use cablewatch_service::{config::ExporterConfig, profile::RowLabels};
use proptest::{collection::vec, prelude::*};

use super::data;

#[test]
fn any_index_and_any_value_give_bounded_samples() {
    let files = [data("older.yml"), data("newer.yml")];
    let profile =
        ExporterConfig::read(&files).unwrap().profile("values+ports+indexes+newer").unwrap();
    // Small arcs are the tags and lengths that lead somewhere.
    let index = vec(prop_oneof![0..8u32, any::<u32>(), Just(u32::MAX)], 0..24);
    proptest!(|(index in index, bytes in vec(any::<u8>(), 0..20), number in -2..8)| {
        let values = [Value::OctetString(&bytes), Value::Integer(number), Value::Null];
        for (module, value) in profile.modules.iter().flat_map(|it| values.map(|value| (it, value))) {
            let (find, mut row) = (|_: &[u32]| Some(value), RowLabels::default());
            for labeller in &module.labellers {
                let mut labels = labeller.labels(&index, &find, &mut row).unwrap();
                prop_assert!(labels.all(|(_, text)| text.len() < 1024));
            }
            for family in &module.families {
                family.samples(&[&family.oid[..], &index].concat(), value, &find, |text, number| {
                    assert!(text.len() < 1024 && number.is_finite(), "{}", family.name);
                });
            }
        }
    });
}
