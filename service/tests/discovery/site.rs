//! A plant, the configuration that finds it, and the database that results.

use cablewatch::{Value, sim};
use cablewatch_service::{
    demo::{Modem, Plant},
    store::{
        self, Connection, Detail, Device, Key, Reader, Status,
        discovered::{self, Among, CmtsState, View},
    },
    support::time::Timestamp,
};

use crate::{
    process::Process,
    world::{World, wait_for},
};

const SETTINGS: &str = r#"
profile = "system"
admin.listen = "127.0.0.1:0"
watch.max_age = "1500ms"
snmp.timeout = "500ms"
discovery = { interval = "1s", max_rate = 2000, lease = "3s" }
"#;

pub struct Site {
    pub plant: Plant,
    /// Its folder, and two devices for an inventory.
    pub world: World,
    pub db: String,
}

impl Site {
    pub fn new(modems: u32) -> Self {
        Self::of(sim::Config::new(modems))
    }

    pub fn of(plant: sim::Config) -> Self {
        let (plant, world) = (Plant::start_with(plant).unwrap(), World::new(2));
        let site = Self { plant, db: world.path("cablewatch.db").display().to_string(), world };
        site.configure(|text| text);
        site
    }

    /// Writes the usual configuration, as changed by `edit`.
    pub fn configure(&self, edit: impl FnOnce(String) -> String) {
        let prefixes: Vec<_> = self.plant.prefixes().iter().map(ToString::to_string).collect();
        let cmtses = self.plant.cmtses().map(|cmts| {
            let (name, address, port) = (cmts.name(), cmts.address(), self.plant.port());
            format!("[cmts.{name}]\naddress = '{address}'\nprefixes = {prefixes:?}\nmodem_port = {port}\n")
        });
        let text = format!("store.db = {:?}{SETTINGS}{}", self.db, cmtses.collect::<String>());
        self.world.write("cablewatch.toml", &edit(text));
    }

    /// A watcher that has polled every modem that is online.
    #[track_caller]
    pub fn watch(&self) -> Process {
        let watch = self.world.watch("");
        for modem in self.plant.modems() {
            self.reaches(modem, if modem.is_online() { Status::Ok } else { Status::Offline });
        }
        watch
    }

    pub fn store(&self) -> store::Settings {
        store::Settings::at(self.db.as_str())
    }

    pub fn connection(&self) -> Connection {
        Connection::read_only(&self.store()).unwrap()
    }

    pub fn device_count(&self) -> u64 {
        Reader::open(&self.store()).unwrap().counts(Timestamp::now()).unwrap().devices
    }

    pub fn device(&self, modem: Modem<'_>) -> Option<Device> {
        Reader::open(&self.store()).unwrap().device(&modem.id(), Detail::Record).unwrap()
    }

    /// Waits until the modem is stored like this. Meanwhile it must never hold another's values.
    #[track_caller]
    pub fn until(&self, modem: Modem<'_>, what: &str, is_so: impl Fn(&Device) -> bool) -> Device {
        wait_for(&format!("{what} of modem {}", modem.number()), || {
            let device = self.device(modem)?;
            let own = format!("cm-{}", modem.number());
            assert!(sys_name(&device).is_none_or(|name| name == own), "{own} has {device:?}");
            is_so(&device).then_some(device)
        })
    }

    #[track_caller]
    pub fn reaches(&self, modem: Modem<'_>, status: Status) -> Device {
        self.until(modem, status.as_str(), |device| device.status == status)
    }

    /// Waits for a poll of the modem that starts after now.
    #[track_caller]
    pub fn polls(&self, modem: Modem<'_>) -> Device {
        let now = Some(Timestamp::now());
        self.until(modem, "a new poll", |device| device.collected_at > now)
    }

    pub fn view(&self, modem: Modem<'_>) -> View {
        let keys = [Key::of(&modem.id())];
        discovered::views(&mut self.connection(), Among::Keys(&keys)).unwrap().remove(0)
    }

    pub fn cmts(&self, name: &str) -> CmtsState {
        let all = wait_for("the database", || {
            discovered::cmtses(&mut Connection::read_only(&self.store()).ok()?).ok()
        });
        all.into_iter().find(|it| it.name == name).unwrap_or_default()
    }

    /// How many requests a CMTS has had.
    pub fn requests(&self, name: &str) -> u64 {
        self.plant.requests_to(self.plant.cmts(name).address().ip())
    }

    /// Waits for the end of a walk that starts after now.
    #[track_caller]
    pub fn walks(&self, name: &str) -> CmtsState {
        let before = self.cmts(name).generation;
        wait_for("a walk", || Some(self.cmts(name)).filter(|it| it.generation >= before + 2))
    }
}

pub fn sys_name(device: &Device) -> Option<String> {
    let name: cablewatch::OidBuf = "1.3.6.1.2.1.1.5.0".parse().unwrap();
    let value = device.record.sections().find_map(|it| it.snapshot().unwrap().get(name.as_oid()));
    value.as_ref().and_then(Value::as_text).map(Into::into)
}

pub fn tag<'a>(device: &'a Device, name: &str) -> Option<&'a str> {
    device.tags.iter().find(|tag| tag.name == name).map(|tag| tag.value.as_str())
}
