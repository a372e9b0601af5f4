//! The plant of the API's tests with a past, stored once and served by `show`. Its `max_age` is an
//! hour, so nothing changes unless a test changes it.
//!
//! | What | Its past |
//! |---|---|
//! | Modem 0 | Twelve samples at the default history step, with four silent minutes between two |
//! | Modem 1 | Three outages, 20 hours ago |
//! | Modem 8 | Two outages in the last hour |
//! | The node north/mill | A sample each day, and 4 dB less SNR today |
//! | The CMTS north | A trap |

use std::{fs, time::Duration};

use cablewatch_service::{
    docsis::measure::Measure,
    store::{
        Connection, Status,
        events::{self, NewEvent, trap_named},
        plant::{self as samples, Round, SampledMeasure},
    },
    support::time::Timestamp,
};
use nix::sys::signal::Signal::SIGHUP;

use crate::{
    browser::Browser,
    client::Client,
    plant::{self, id},
    program::{KEY, Program, wait_for},
    world::{HOUR, Watch, World},
};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const DAYS: u32 = 390;
/// A key that sees only the CMTS `south`.
pub const SOUTH_KEY: &str = "the-key-of-the-south";

pub struct Site {
    pub program: Program,
    pub watch: Watch,
    pub now: Timestamp,
    world: World,
}

impl Site {
    pub fn new() -> Self {
        Self::start(false)
    }

    /// It takes [`KEY`] and [`SOUTH_KEY`].
    pub fn with_keys() -> Self {
        Self::start(true)
    }

    fn start(has_keys: bool) -> Self {
        let world = World::empty();
        let watch = plant::listed(&world);
        let [db, keys, config] =
            ["test.db", "keys", "cablewatch.toml"].map(|it| world.directory.path().join(it));
        let mut settings = format!("store.db = {db:?}\nshow.rate_limit = 'off'\n");
        if has_keys {
            fs::write(&keys, format!("noc={KEY}\nsouth={SOUTH_KEY}\n")).unwrap();
            settings += &format!("show.api_keys_file = {keys:?}\n");
            settings += "show.consumers.south.groups = ['south']\n";
        }
        fs::write(&config, settings).unwrap();
        let program = Program::show_with(&["--config", config.to_str().unwrap()], None);
        let site = Self { program, watch, now: Timestamp::now(), world };
        site.poll_modems();
        plant::walk_north(&site.world, site.now);
        site.sample_nodes();
        site.trap("north", site.now);
        site
    }

    #[track_caller]
    pub fn open(&self, page: &str) -> Browser {
        let browser = Browser::open(&format!("{}#/{page}", self.program.url));
        browser.shows("main[aria-busy=false]", "");
        browser
    }

    /// Stores a poll of a modem that started two days ago.
    pub fn answers(&self, modem: u8, at: Timestamp) {
        let uptime = (at.as_millis() - (self.now - 48 * HOUR).as_millis()) / 1000;
        self.watch.poll(&id(modem), at, &plant::values(modem, uptime as u32));
    }

    pub fn times_out(&self, modem: u8, at: Timestamp) {
        self.watch.poll_sections(&id(modem), at, Status::Timeout, &Vec::new(), |_| false);
    }

    pub fn trap(&self, sender: &str, at: Timestamp) {
        let (device, name) = (Some(sender.parse().unwrap()), trap_named("linkDown").unwrap());
        let event = NewEvent::new(at, device, [192, 0, 2, 200].into(), name, []);
        events::append(&mut Connection::open(&self.world.store).unwrap(), &[event]).unwrap();
    }

    /// Leaves only [`SOUTH_KEY`].
    pub fn revoke_key(&self) {
        let keys = self.world.directory.path().join("keys");
        fs::write(keys, format!("south={SOUTH_KEY}\n")).unwrap();
        self.program.process.signal(SIGHUP);
        let client = Client { key: Some(KEY), ..self.program.api };
        wait_for("the reload", || (client.query("{ __typename }").status == 401).then_some(()));
    }

    fn poll_modems(&self) {
        let drops = |modem, at| {
            self.answers(modem, at);
            // So soon after another poll, this one is not copied into the history.
            let silent_from = at + Duration::from_millis(1);
            self.times_out(modem, silent_from);
            self.answers(modem, silent_from + 4 * MINUTE);
        };
        let step = self.world.store.history.step.0;
        assert_eq!(step, 15 * MINUTE);
        for steps in (1..=12).rev() {
            let at = self.now - steps * step;
            if steps == 6 { drops(0, at) } else { self.answers(0, at) }
        }
        (0..3).for_each(|it| drops(1, self.now - 20 * HOUR + it * 10 * MINUTE));
        (0..2).for_each(|it| drops(8, self.now - 30 * MINUTE + it * 10 * MINUTE));
        for modem in (0..11).filter(|&it| it != 3) {
            self.answers(modem, if modem == 7 { self.now - 2 * HOUR } else { self.now });
        }
    }

    fn sample_nodes(&self) {
        let mut connection = Connection::open(&self.world.store).unwrap();
        let mut samples = samples::take(&connection, || self.now).unwrap();
        Round::at(self.now, HOUR).store(&mut connection, &samples).unwrap();
        let noisy = samples.iter_mut().find(|it| {
            (it.place.group.as_deref(), it.place.node.as_deref()) == (Some("north"), Some("mill"))
        });
        let spread = noisy.unwrap().spread_mut(SampledMeasure::Modem(Measure::LowestSnr)).unwrap();
        for value in [&mut spread.low, &mut spread.median, &mut spread.high] {
            *value += 4.0;
        }
        for days in 1..DAYS {
            Round::at(self.now - days * 24 * HOUR, HOUR).store(&mut connection, &samples).unwrap();
        }
    }
}

/// The ids of these modems.
pub fn ids(modems: &[u8]) -> Vec<String> {
    modems.iter().map(|&it| id(it)).collect()
}
