//! An SNMPv3 agent for the network in memory, whose engine a test can change, and whose replies it
//! can edit.

use std::{cell::RefCell, rc::Rc, sync::LazyLock, time::Duration};

use cablewatch::{
    Job, Message, Plan, Target, User, Version,
    poll::{Failure, Outcome, Remote, SecurityFailure},
    sim::Agent,
    snmp::{
        Encoder, Header,
        usm::{
            AuthProtocol, Authority, EngineId, EngineTime, Envelope, Keys, PrivProtocol, Refusal,
            Sealed,
        },
    },
};

use crate::harness::{Network, modem, unchanged};

/// With [`ENGINE`], RFC 3414 publishes the keys that this gives.
pub const PASSWORD: &str = "maplesyrup";
pub const ENGINE: &str = "000000000000000000000002";

pub fn user(auth: AuthProtocol, privacy: PrivProtocol) -> User {
    signing(auth).with_privacy(privacy, "private syrup").unwrap()
}

pub fn signing(auth: AuthProtocol) -> User {
    User::new("noc").unwrap().with_auth(auth, PASSWORD).unwrap()
}

/// The user of most tests. It is made only once, because each password costs a megabyte of hashing.
pub fn usual_user() -> User {
    static USER: LazyLock<User> = LazyLock::new(|| user(AuthProtocol::Md5, PrivProtocol::Aes128));
    USER.clone()
}

pub fn security_failure(outcome: &Outcome<u32>) -> SecurityFailure {
    match &outcome.failure {
        Some(Failure::Security(failure)) => failure.clone(),
        other => panic!("{other:?}"),
    }
}

type Edit = Box<dyn FnMut(Vec<u8>) -> Vec<Vec<u8>>>;

pub struct V3Agent {
    user: User,
    engine: EngineId,
    keys: Keys,
    pub boots: u32,
    /// The agent's time when the network's clock was at 0.
    pub clock_offset: i64,
    pub max_size: u32,
    pub tells_time_in_discovery: bool,
    /// Whether it reports a request for another engine, or drops it.
    pub reports_other_engines: bool,
    pub reports_undecryptable: bool,
    /// Changes the envelope of each response before it is sealed.
    pub restamp: fn(&mut Envelope<'_>),
    /// Turns each sealed response into what is sent instead.
    pub edit: Edit,
    /// What became of each request.
    pub log: Vec<Result<(), Refusal>>,
    pub requests: Vec<Vec<u8>>,
    pub contexts: Vec<Vec<u8>>,
}

impl V3Agent {
    pub fn new(user: &User) -> Self {
        let engine = ENGINE.parse().unwrap();
        Self {
            user: user.clone(),
            engine,
            keys: user.localize(&engine),
            boots: 7,
            clock_offset: 100_000,
            max_size: 65_507,
            tells_time_in_discovery: true,
            reports_other_engines: true,
            reports_undecryptable: true,
            restamp: |_| (),
            edit: Box::new(|reply| vec![reply]),
            log: Vec::new(),
            requests: Vec::new(),
            contexts: Vec::new(),
        }
    }

    pub fn take_new_engine_id(&mut self) {
        self.engine = EngineId::random();
        self.keys = self.user.localize(&self.engine);
    }

    fn answer(
        &mut self,
        modem: &Agent,
        at: Duration,
        device: u32,
        datagram: &[u8],
    ) -> Vec<Vec<u8>> {
        self.requests.push(datagram.to_vec());
        let seconds = (at.as_secs() as i64 + self.clock_offset).try_into().unwrap();
        let mut authority =
            Authority { engine: self.engine, time: EngineTime { boots: self.boots, seconds } };
        let sealed = Sealed::parse(datagram).unwrap();
        let keys = (sealed.envelope.user == self.user.name()).then_some(&self.keys);
        let (mut scratch, mut buffer) = (Vec::new(), vec![0; 65_507]);
        let accepted = authority.accept(&sealed, keys, &mut scratch);
        self.log.push(accepted.as_ref().map(|_| ()).map_err(|&refusal| refusal));

        let is_discovery = sealed.envelope.engine.is_empty();
        let opened = match accepted {
            Ok(opened) => opened,
            Err(Refusal::UnknownEngine) if !is_discovery && !self.reports_other_engines => {
                return Vec::new();
            }
            Err(Refusal::Undecryptable) if !self.reports_undecryptable => return Vec::new(),
            Err(refusal) => {
                if is_discovery && !self.tells_time_in_discovery {
                    authority.time = EngineTime::default();
                }
                return vec![
                    authority.report(&sealed, refusal, 1, keys, &mut buffer).unwrap().into(),
                ];
            }
        };
        self.contexts.push(opened.context.name.to_vec());

        let (mut request, mut response) = ([0; 2000], vec![0; 65_507]);
        let header =
            Header { version: Version::V2c, community: b"", pdu: opened.message.header.pdu };
        let request = copy(&opened.message, &mut request).finish(&header).unwrap();
        let response = modem.answer(request, device, Duration::ZERO, &mut response).unwrap();
        let response = Message::decode(response).unwrap();
        let (time, max_size) = (authority.time, self.max_size);
        let mut envelope = Envelope { time, max_size, reportable: false, ..opened.envelope };
        (self.restamp)(&mut envelope);
        let encoder = copy(&response, &mut buffer);
        let sealed = encoder.seal(&envelope, &self.keys, opened.context, response.header.pdu);
        (self.edit)(sealed.unwrap().to_vec())
    }
}

pub fn copy<'b>(message: &Message<'_>, buffer: &'b mut [u8]) -> Encoder<'b> {
    let mut encoder = Encoder::new(buffer);
    encoder.push_all(&message.varbinds()).unwrap();
    encoder
}

/// A set of agents, and a caller that passes each poll's learned state to the next.
pub struct V3Fleet {
    pub network: Network,
    /// The user that the caller polls with.
    pub user: User,
    pub plan: Plan,
    agents: Rc<RefCell<Vec<V3Agent>>>,
    remotes: Vec<Remote>,
}

impl V3Fleet {
    pub fn new(user: &User, plan: Plan, devices: usize) -> Self {
        let agents =
            Rc::new(RefCell::new(Vec::from_iter((0..devices).map(|_| V3Agent::new(user)))));
        let (shared, agent) = (agents.clone(), modem());
        let network = Network::new(modem(), unchanged).answered_by(move |at, device, datagram| {
            shared.borrow_mut()[device as usize].answer(&agent, at, device, datagram)
        });
        Self {
            network,
            user: user.clone(),
            plan,
            agents,
            remotes: vec![Remote::default(); devices],
        }
    }

    pub fn agent(&self, device: usize) -> std::cell::RefMut<'_, V3Agent> {
        std::cell::RefMut::map(self.agents.borrow_mut(), |agents| &mut agents[device])
    }

    pub fn wait(&mut self, seconds: u64) {
        self.network.elapsed += Duration::from_secs(seconds);
    }

    /// Polls a device, whose log then holds this poll alone.
    pub fn poll(&mut self, device: usize) -> Outcome<u32> {
        self.agent(device).log.clear();
        let address = Network::job(device as u32, &self.plan).target.address;
        let mut job = Job::new(Target::v3(address, self.user.clone()), &self.plan, device as u32);
        job.remote = std::mem::take(&mut self.remotes[device]);
        let mut outcome = self.network.run([job]).remove(0).1;
        self.remotes[device] = std::mem::take(&mut outcome.remote);
        outcome
    }

    /// Polls a device for its name, which must be read, and returns what the agent refused on the
    /// way.
    #[track_caller]
    pub fn refusals_before_success(&mut self, device: usize) -> Vec<Refusal> {
        let outcome = self.poll(device);
        assert!(outcome.failure.is_none(), "{:?}", outcome.failure);
        let (_, name) = outcome.snapshot.values().next().unwrap();
        assert_eq!(name.to_string(), format!("cm-{device}"));
        let agent = self.agent(device);
        assert_eq!(agent.log.iter().filter(|it| it.is_ok()).count(), 1);
        agent.log.iter().filter_map(|it| it.err()).collect()
    }
}
