//! A modem's upstream channels, as measured by its CMTS.

use std::{sync::Arc, time::Duration};

use cablewatch::Value;

use crate::{
    docsis::{ChannelKind, Codewords, Count, Reception},
    record::{Moment, rate},
    support::time::Timestamp,
};

/// The upstream values that one walk read for one modem.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstreams {
    /// When the walk started.
    pub at: Timestamp,
    /// The age at which the values become stale. They reach it only if a walk is missed.
    pub max_age: Duration,
    /// The CMTS's sysUpTime, in hundredths of a second.
    pub uptime: Option<u32>,
    /// A hash of the modem's row index on the CMTS and its time of registration. The counters may
    /// have been reset when this changes.
    pub session: u32,
    pub channels: Vec<Channel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// The channel's ifIndex on the CMTS. The modem does not know it.
    pub if_index: u32,
    /// The DOCSIS channel id, which is the same on the modem and on the CMTS.
    pub channel_id: Option<u32>,
    /// The CMTS's name for the interface.
    pub name: Option<Arc<str>>,
    pub kind: ChannelKind,
    pub reception: Reception,
    /// Whether the channel's counters are Counter32, and so can wrap.
    pub wraps: bool,
}

/// A channel as it is stored: a JSON array of its fields.
type Stored = (u32, Option<u32>, Option<String>, bool, bool, [Option<f64>; 2], [StoredCount; 3]);
type StoredCount = Option<(u64, Option<f64>)>;

impl Upstreams {
    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.at.is_stale(now, self.max_age)
    }

    /// Computes the counters' rates from an earlier walk. Does nothing if the CMTS may have
    /// restarted, or the modem has registered again, since that walk.
    pub(super) fn add_rates(&mut self, earlier: &Self) {
        let moment = |it: &Self| Moment { at: it.at, uptime: it.uptime };
        let elapsed = moment(self).running_since(moment(earlier));
        let Some(elapsed) = elapsed.filter(|_| self.session == earlier.session) else { return };
        for channel in &mut self.channels {
            let is_same =
                |it: &&Channel| (it.if_index, it.wraps) == (channel.if_index, channel.wraps);
            let Some(before) = earlier.channels.iter().find(is_same) else { continue };
            let Codewords { unerrored, corrected, uncorrectable } =
                &mut channel.reception.codewords;
            let counters = [unerrored, corrected, uncorrectable].into_iter().zip(before.counts());
            let rates: Option<Vec<_>> = counters
                .filter_map(|(now, before)| Some((now.as_mut()?, before?)))
                .map(|(now, before)| Some((per_second(before, *now, channel.wraps, elapsed)?, now)))
                .collect();
            // The three counters are cleared together, so if one has no rate, none gets one.
            for (rate, count) in rates.into_iter().flatten() {
                count.rate = Some(rate);
            }
        }
    }

    pub(super) fn encode_channels(&self) -> String {
        let stored = self.channels.iter().map(|it| -> Stored {
            let levels = [it.reception.power_dbmv, it.reception.snr_db];
            let counts = it.counts().map(|count| count.map(|it| (it.total, it.rate)));
            let (name, is_ofdma) =
                (it.name.as_deref().map(Into::into), it.kind == ChannelKind::Ofdm);
            (it.if_index, it.channel_id, name, is_ofdma, it.wraps, levels, counts)
        });
        serde_json::to_string(&stored.collect::<Vec<_>>()).expect("JSON has a form for each field")
    }

    pub(super) fn decode_channels(text: &str) -> Option<Vec<Channel>> {
        let channel = |(if_index, channel_id, name, is_ofdma, wraps, levels, counts): Stored| {
            let [power_dbmv, snr_db] = levels;
            let [unerrored, corrected, uncorrectable] =
                counts.map(|count| count.map(|(total, rate)| Count { total, rate }));
            let codewords = Codewords { unerrored, corrected, uncorrectable };
            Channel {
                if_index,
                channel_id,
                name: name.map(Into::into),
                kind: if is_ofdma { ChannelKind::Ofdm } else { ChannelKind::SingleCarrier },
                reception: Reception { power_dbmv, snr_db, codewords },
                wraps,
            }
        };
        Some(serde_json::from_str::<Vec<Stored>>(text).ok()?.into_iter().map(channel).collect())
    }
}

impl Channel {
    fn counts(&self) -> [Option<Count>; 3] {
        let words = &self.reception.codewords;
        [words.unerrored, words.corrected, words.uncorrectable]
    }
}

fn per_second(before: Count, now: Count, wraps: bool, elapsed: Duration) -> Option<f64> {
    let value = |count: Count| match u32::try_from(count.total) {
        Ok(total) if wraps => Value::Counter32(total),
        _ => Value::Counter64(count.total),
    };
    rate::per_second(value(before), value(now), elapsed.as_secs_f64(), || {
        Some(rate::DOCSIS_CEILING)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(second: u32, corrected: u64, uncorrectable: u64) -> Upstreams {
        let count = |total| Some(Count { total, rate: None });
        let codewords = Codewords {
            unerrored: None,
            corrected: count(corrected),
            uncorrectable: count(uncorrectable),
        };
        Upstreams {
            at: Timestamp::from_millis(i64::from(second) * 1000),
            max_age: Duration::ZERO,
            uptime: Some(90_000 + second * 100),
            session: 7,
            channels: vec![Channel {
                if_index: 4001,
                channel_id: Some(1),
                name: Some("Cable1/0 \"u0\"".into()),
                kind: ChannelKind::SingleCarrier,
                reception: Reception { power_dbmv: Some(-0.3), snr_db: None, codewords },
                wraps: true,
            }],
        }
    }

    fn rates(earlier: &Upstreams, mut later: Upstreams) -> [Option<f64>; 2] {
        later.add_rates(earlier);
        let [_, corrected, uncorrectable] = later.channels[0].counts();
        [corrected.unwrap().rate, uncorrectable.unwrap().rate]
    }

    #[test]
    fn a_wrap_has_a_rate_and_a_clearing_has_none() {
        let first = walk(0, u64::from(u32::MAX) - 99, 500);
        assert_eq!(rates(&first, walk(100, 100, 550)), [Some(2.0), Some(0.5)]);
        assert_eq!(rates(&first, walk(100, 100, 3)), [None, None]);
        let far_from_the_top = walk(0, 4_000_000_000, 0);
        assert_eq!(rates(&far_from_the_top, walk(100, 5_000_000, 0)), [None, None]);
    }

    #[test]
    fn there_is_no_rate_across_a_restart_or_a_new_registration() {
        let (first, later) = (walk(0, 0, 0), walk(100, 100, 100));
        assert_eq!(rates(&first, later.clone()), [Some(1.0); 2]);
        assert_eq!(rates(&first, Upstreams { uptime: Some(900), ..later.clone() }), [None; 2]);
        assert_eq!(rates(&first, Upstreams { session: 8, ..later }), [None; 2]);
    }

    #[test]
    fn channels_come_back_as_they_were_stored() {
        let mut later = walk(100, u64::MAX, 50);
        later.channels[0].reception.codewords.uncorrectable =
            Some(Count { total: 1, rate: Some(0.5) });
        assert_eq!(Upstreams::decode_channels(&later.encode_channels()), Some(later.channels));
        assert_eq!(Upstreams::decode_channels("[[1]]"), None);
    }
}
