//! A StatsD line: build it in a buffer that outlives it.

use rand::Rng;

use crate::support::{Answer, Suite, Target, seeded};

/// What would end a name, a value or a line early.
const RESERVED: [char; 4] = [':', '|', '@', '\n'];

struct Timing {
    host: String,
    name: String,
    millis: u32,
}

pub fn run(suite: &mut Suite) {
    let mut rng = seeded();
    let timing = |index: usize| Timing {
        host: format!("cmts{}:161", index % 50),
        name: [(); 2].map(|()| crate::random_word(&mut rng)).join([".", "|", "@", "\n"][index % 4]),
        millis: rng.random_range(0..5_000),
    };
    let timings: Vec<_> = (0..1_000).map(timing).collect();
    let example = Timing { host: "cmts:161".into(), name: "a|b".into(), millis: 7 };
    assert_eq!(formatted(&example), "cablewatch.cmts_161.a_b:7|ms\n");

    let mut comparison = suite.comparison("statsd", "Build a StatsD line", "line", timings.len());
    comparison.variant("naive", |answer| {
        timings.iter().for_each(|it| answer.put(formatted(it).as_bytes()))
    });
    comparison.variant_with("reused", || {
        let (timings, mut line) = (&timings, Vec::new());
        move |answer: &mut Answer| {
            for timing in timings {
                line.clear();
                append(&mut line, timing);
                answer.put(&line[..]);
            }
        }
    });
    comparison.target("reused", Target::NoAllocation);
    comparison.finish();
}

fn formatted(Timing { host, name, millis }: &Timing) -> String {
    let (host, name) = (host.replace(RESERVED, "_"), name.replace(RESERVED, "_"));
    format!("cablewatch.{host}.{name}:{millis}|ms\n")
}

fn append(line: &mut Vec<u8>, Timing { host, name, millis }: &Timing) {
    // No byte of a longer UTF-8 sequence is ASCII, so bytes can be replaced one by one.
    let clean = |byte: u8| if RESERVED.contains(&byte.into()) { b'_' } else { byte };
    line.extend_from_slice(b"cablewatch.");
    line.extend(host.bytes().map(clean));
    line.push(b'.');
    line.extend(name.bytes().map(clean));
    line.push(b':');
    line.extend_from_slice(itoa::Buffer::new().format(*millis).as_bytes());
    line.extend_from_slice(b"|ms\n");
}
