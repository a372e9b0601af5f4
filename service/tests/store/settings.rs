//! The configuration, and predictions from it.

use std::time::Duration;

use cablewatch_service::{
    store::{Settings, predict},
    support::units::Size,
};

#[test]
fn mistakes_are_named() {
    let check = |text: &str| match toml::from_str::<Settings>(text) {
        Ok(settings) => settings.check().map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };
    assert_eq!(check("max_pending = '8 MiB'\nhistory = { step = '1h' }"), Ok(()));
    for (text, complaint) in [
        ("db = ''", "store.db must be the path of a file"),
        ("db = 'mysql://user:secret@host/db'", "URL must begin with postgres://"),
        ("db = 'postgres://host/db'\nmax_size = '1 GiB'", "store.max_size is only for SQLite"),
        ("connections = 0", "store.connections must be from 1 to 1000"),
        ("max_pending = '1 KiB'", "store.max_pending must be at least 1 MiB"),
        ("history.step = '0s'", "store.history.step must be at least 1s"),
        ("history.keep = '1m'", "store.history.keep must be at least history.step"),
        ("history.setp = '1m'", "unknown field `setp`"),
    ] {
        assert!(check(text).unwrap_err().contains(complaint), "{text}");
    }
}

#[test]
fn history_is_predicted_to_end_at_its_age_or_at_its_cap() {
    let of = |devices| predict(&Settings::default(), devices, 800, Duration::from_secs(20));
    let (small, large) = (of(1000), of(250_000));
    assert_eq!(small.history_span, Duration::from_secs(14 * 86_400));
    assert!((300..500).contains(&(small.history.0 / 1000 / (14 * 96))), "{small:?}");
    assert_eq!([small, large].map(|it| it.is_history_cut_short), [false, true]);
    assert_eq!((large.history, large.polls_per_second), (Size(10 << 30), 12_500.0));
    assert!(large.history_span < Duration::from_secs(2 * 86_400));
}
