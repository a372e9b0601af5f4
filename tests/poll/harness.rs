//! A network in memory. Time jumps from one event to the next, so nothing sleeps.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::NonZero,
    sync::LazyLock,
    time::{Duration, Instant},
};

use cablewatch::{
    Fetch, Job, Message, OidBuf, Plan, SnapshotBuf, Target, Value, Version,
    poll::{Config, Engine, Lane, Outcome},
    sim::{Agent, Recording},
    snmp::{ErrorStatus, Header, Pdu, RequestId},
};

pub const ROUND_TRIP: Duration = Duration::from_millis(10);
pub const SYS_NAME: &str = "1.3.6.1.2.1.1.5.0";

pub fn oid(text: &str) -> OidBuf {
    text.parse().unwrap()
}

pub fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// The benchmark workload: 175 values of the built-in modem.
pub fn workload() -> Plan {
    Plan::new(include_str!("../data/workload-modem.txt").lines().map(|line| {
        match line.split_once(' ') {
            Some(("get", name)) => Fetch::Get(oid(name)),
            Some(("walk", root)) => Fetch::Column(oid(root)),
            _ => panic!("{line}"),
        }
    }))
}

/// What a well-behaved device 0 gives for the workload, which `plans` checks value by value.
pub fn whole_modem() -> SnapshotBuf {
    static SNAPSHOT: LazyLock<SnapshotBuf> =
        LazyLock::new(|| Network::new(modem(), unchanged).poll(&workload()).snapshot);
    SNAPSHOT.clone()
}

/// The built-in modem. Its recording is parsed only once, because that takes longer than most
/// polls.
pub fn modem() -> Agent {
    static MODEM: LazyLock<Agent> = LazyLock::new(Agent::modem);
    MODEM.clone()
}

/// An agent that holds these names below 1.3.9, each with its position as its value.
pub fn agent(names: &[&str]) -> Agent {
    let lines: String =
        names.iter().enumerate().map(|(at, name)| format!("1.3.9.{name}|2|{at}\n")).collect();
    Recording::parse(lines.as_bytes()).unwrap().agent
}

pub fn columns(roots: &[&str]) -> Plan {
    Plan::new(roots.iter().map(|root| Fetch::Column(oid(&format!("1.3.9.{root}")))))
}

/// A snapshot of such an agent, as `name=value` pairs.
pub fn listing(snapshot: &SnapshotBuf) -> String {
    let pairs: Vec<_> = snapshot.values().map(|(name, value)| format!("{name}={value}")).collect();
    pairs.join(" ").replace("1.3.9.", "")
}

/// A request that the engine sent.
#[derive(Clone, Debug)]
pub struct Request {
    pub device: u32,
    pub at: Duration,
    pub lane: Lane,
    pub id: RequestId,
    pub pdu: Pdu<'static>,
    pub names: Vec<OidBuf>,
}

impl Request {
    pub fn repetitions(&self) -> Option<u32> {
        let Pdu::GetBulk { max_repetitions, .. } = self.pdu else { return None };
        Some(max_repetitions)
    }
}

/// A reply in transit. A test's agent is given the correct reply, and returns what to send instead.
#[derive(Clone, Debug)]
pub struct Reply {
    pub from: SocketAddr,
    pub after: Duration,
    pub version: Version,
    pub id: RequestId,
    pub status: ErrorStatus,
    pub index: u32,
    pub varbinds: Vec<(OidBuf, Value<'static>)>,
    /// Sent instead of the fields above.
    pub raw: Option<Vec<u8>>,
}

impl Reply {
    pub fn bytes(&self) -> Vec<u8> {
        self.raw.clone().unwrap_or_else(|| {
            let pdu = Pdu::Response { id: self.id, status: self.status, index: self.index };
            let header = Header { version: self.version, community: b"public", pdu };
            let varbinds = self.varbinds.iter().map(|(name, value)| (name.as_oid(), *value));
            header.encode(varbinds, &mut vec![0; 65_527]).unwrap().to_vec()
        })
    }

    pub fn refusing(self, status: ErrorStatus, index: u32) -> Vec<Self> {
        vec![Self { status, index, varbinds: Vec::new(), ..self }]
    }
}

pub fn unchanged(_: &Request, reply: Reply) -> Vec<Reply> {
    vec![reply]
}

type Behaviour = Box<dyn FnMut(&Request, Reply) -> Vec<Reply>>;
/// Given the time, the device and a datagram, returns the datagrams that come back.
type Answerer = Box<dyn FnMut(Duration, u32, &[u8]) -> Vec<Vec<u8>>>;

pub struct Network {
    pub engine: Engine<u32>,
    pub requests: Vec<Request>,
    pub reply_sizes: Vec<usize>,
    pub start: Instant,
    pub elapsed: Duration,
    agent: Agent,
    buffer: Vec<u8>,
    behaviour: Behaviour,
    answerer: Option<Answerer>,
    in_transit: BTreeMap<(Duration, usize), (SocketAddr, Vec<u8>)>,
}

impl Network {
    pub fn new(
        agent: Agent,
        behaviour: impl FnMut(&Request, Reply) -> Vec<Reply> + 'static,
    ) -> Self {
        Self {
            engine: Engine::new(Config::default(), NonZero::<usize>::MAX),
            requests: Vec::new(),
            reply_sizes: Vec::new(),
            start: Instant::now(),
            elapsed: Duration::ZERO,
            agent,
            buffer: vec![0; 65_507],
            behaviour: Box::new(behaviour),
            answerer: None,
            in_transit: BTreeMap::new(),
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        change(&mut config);
        self.engine = Engine::new(config, NonZero::<usize>::MAX);
        self
    }

    /// Replaces the agent and its behaviour with something that works on bytes.
    #[cfg(feature = "v3")]
    pub fn answered_by(
        self,
        answerer: impl FnMut(Duration, u32, &[u8]) -> Vec<Vec<u8>> + 'static,
    ) -> Self {
        Self { answerer: Some(Box::new(answerer)), ..self }
    }

    pub fn job(device: u32, plan: &Plan) -> Job<u32> {
        let address = (Ipv4Addr::from_bits(0x7f00_0001 + device), 161).into();
        Job::new(Target::new(address, "public"), plan, device)
    }

    pub fn poll(&mut self, plan: &Plan) -> Outcome<u32> {
        self.poll_with(plan, |_| ())
    }

    pub fn poll_with(&mut self, plan: &Plan, change: impl FnOnce(&mut Job<u32>)) -> Outcome<u32> {
        let mut job = Self::job(0, plan);
        change(&mut job);
        self.run([job]).remove(0).1
    }

    /// Runs until every job has ended and the network is empty. Returns each outcome and its time.
    pub fn run(
        &mut self,
        jobs: impl IntoIterator<Item = Job<u32>>,
    ) -> Vec<(Duration, Outcome<u32>)> {
        self.drive(jobs.into_iter(), std::iter::empty())
    }

    /// The same, but each job is submitted at its own time, as a schedule would.
    pub fn run_on_schedule(
        &mut self,
        jobs: impl Iterator<Item = (Duration, Job<u32>)>,
    ) -> Vec<(Duration, Outcome<u32>)> {
        self.drive(std::iter::empty(), jobs)
    }

    fn drive(
        &mut self,
        mut jobs: impl Iterator<Item = Job<u32>>,
        scheduled: impl Iterator<Item = (Duration, Job<u32>)>,
    ) -> Vec<(Duration, Outcome<u32>)> {
        let (mut scheduled, mut outcomes) = (scheduled.peekable(), Vec::new());
        for _ in 0..1_000_000 {
            while let Some((_, job)) = scheduled.next_if(|(at, _)| *at <= self.elapsed) {
                self.engine.submit(job);
            }
            loop {
                self.transmit();
                outcomes.extend(
                    std::iter::from_fn(|| self.engine.poll_outcome()).map(|it| (self.elapsed, it)),
                );
                let Some(job) = self.engine.wants_job().then(|| jobs.next()).flatten() else {
                    break;
                };
                self.engine.submit(job);
            }
            let arrival = self.in_transit.keys().next().map(|&(at, _)| at);
            let deadline = self.engine.next_deadline().map(|at| at - self.start);
            let Some(next) =
                arrival.into_iter().chain(deadline).chain(scheduled.peek().map(|it| it.0)).min()
            else {
                assert!(self.engine.pending() == 0 && jobs.next().is_none(), "the engine is stuck");
                return outcomes;
            };
            self.elapsed = self.elapsed.max(next);
            while let Some(entry) =
                self.in_transit.first_entry().filter(|it| it.key().0 <= self.elapsed)
            {
                let (from, datagram) = entry.remove();
                self.engine.handle_datagram(self.start + self.elapsed, from, &datagram);
            }
            self.engine.handle_timeout(self.start + self.elapsed);
        }
        panic!("the engine does not stop");
    }

    /// Sends all that the engine has. The simulator's agent reads it with snmp-parser.
    pub fn transmit(&mut self) {
        while let Some(transmit) = self.engine.poll_transmit(self.start + self.elapsed) {
            let SocketAddr::V4(to) = transmit.to else { panic!("{}", transmit.to) };
            let device = to.ip().to_bits() - 0x7f00_0001;
            if let Some(answerer) = &mut self.answerer {
                for bytes in answerer(self.elapsed, device, transmit.datagram) {
                    self.deliver(ROUND_TRIP, to.into(), bytes);
                }
                continue;
            }
            let answer =
                self.agent.answer(transmit.datagram, device, Duration::ZERO, &mut self.buffer);
            // Leaked, so that tests can pass values around without lifetimes.
            let answer = Message::decode(answer.expect("a valid request").to_vec().leak()).unwrap();
            let asked = Message::decode(transmit.datagram.to_vec().leak()).unwrap();
            let Pdu::Response { id, status, index } = answer.header.pdu else { unreachable!() };
            let varbinds = answer
                .varbinds()
                .map(|it| it.map(|it| (it.name.to_buf(), it.value)).unwrap())
                .collect();
            let version = answer.header.version;
            let reply = Reply {
                from: transmit.to,
                after: ROUND_TRIP,
                version,
                id,
                status,
                index,
                varbinds,
                raw: None,
            };
            let names = asked.varbinds().map(|it| it.unwrap().name.to_buf()).collect();
            let request = Request {
                device,
                at: self.elapsed,
                lane: transmit.lane,
                id,
                pdu: asked.header.pdu,
                names,
            };
            for reply in (self.behaviour)(&request, reply) {
                self.deliver(reply.after, reply.from, reply.bytes());
            }
            self.requests.push(request);
        }
    }

    fn deliver(&mut self, after: Duration, from: SocketAddr, bytes: Vec<u8>) {
        self.reply_sizes.push(bytes.len());
        self.in_transit.insert((self.elapsed + after, self.reply_sizes.len()), (from, bytes));
    }
}

/// Answers walks of one column by following `next` from name to name, as far as the request
/// repeats.
pub fn following(
    next: impl Fn(&OidBuf) -> (OidBuf, Value<'static>),
) -> impl FnMut(&Request, Reply) -> Vec<Reply> {
    move |request, reply| {
        let chain =
            std::iter::successors(Some(next(&request.names[0])), |(name, _)| Some(next(name)));
        let varbinds = chain.take(request.repetitions().unwrap_or(1) as usize).collect();
        vec![Reply { varbinds, status: ErrorStatus::NO_ERROR, ..reply }]
    }
}
