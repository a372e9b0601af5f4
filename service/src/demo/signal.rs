//! A modem's levels and error counts, as functions of its number and the time.

use std::{f64::consts::TAU, time::Duration};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::layout::{self, FibreNode, Generation, NOISY_NODE};

/// The downstream channel on which the noisy node's ingress is strongest.
const INGRESS_CHANNEL: f64 = 18.0;
/// Levels rise and fall with this period, which is short enough to show in a demo's history.
const SWELL_SECONDS: f64 = 150.0;

/// The condition of one modem's cable, from which its levels and errors are computed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    modem: u32,
    /// How badly noise leaks in, from 0 to 1.
    ingress: f64,
    /// The extra loss of a damaged drop, in dB.
    loss: f64,
}

/// Codewords since a device started.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CodewordCounts {
    pub unerrored: u64,
    pub corrected: u64,
    pub uncorrectable: u64,
}

/// What a pseudo-random number is for. It seeds the hash, so that one modem's numbers are
/// independent.
#[derive(Clone, Copy)]
enum Draw {
    Ingress,
    Age,
    Phase,
    Distance,
    Quality,
    Ripple,
    Return,
    Jitter,
}

impl Line {
    pub(super) fn of(modem: u32) -> Self {
        let mut line = Self { modem, ingress: 0.0, loss: 0.0 };
        if modem == 0 {
            line.ingress = 1.0;
        } else if FibreNode::of(modem).node == Some(NOISY_NODE) {
            line.ingress = 0.72 + 0.09 * line.draw(Draw::Ingress, 0);
        } else if modem % 37 == 21 {
            line.loss = 13.0;
        }
        line
    }

    /// How long the modem had been running when the plant started: from a day to a month.
    pub(super) fn age(self) -> Duration {
        Duration::from_secs((86_400.0 * (15.5 + 14.5 * self.draw(Draw::Age, 0))) as u64)
    }

    /// The single-carrier channel that a modem's `row`th receiver is locked to.
    pub(super) fn downstream_channel(self, row: usize) -> u32 {
        self.first_channel(8) + row as u32
    }

    pub(super) fn upstream_channel(self, row: usize) -> u32 {
        self.first_channel(layout::UPSTREAMS) + row as u32
    }

    /// The modem's first channel. DOCSIS 2.0 modems cannot bond, and are spread over `among`
    /// channels.
    fn first_channel(self, among: u32) -> u32 {
        match Generation::of(self.modem) {
            Generation::Docsis20 => layout::number_in_node(self.modem) % among,
            _ => 0,
        }
    }

    /// In dBmV. Cable loses more at higher frequencies. The OFDM bands are numbered after the
    /// single-carrier channels.
    pub(super) fn downstream_power(self, channel: u32, seconds: f64) -> f64 {
        let level = 2.5 - 4.0 * self.draw(Draw::Distance, 0) - self.loss;
        let shape = 0.4 * self.draw(Draw::Ripple, channel) - 0.08 * f64::from(channel);
        level + shape + 0.4 * self.drift(channel, seconds)
    }

    pub(super) fn downstream_snr(self, channel: u32, seconds: f64) -> f64 {
        self.usual_downstream_snr(channel)
            + (0.2 + 0.6 * self.ingress) * self.drift(channel, seconds)
    }

    fn usual_downstream_snr(self, channel: u32) -> f64 {
        let own = (1.0 - self.ingress) * self.draw(Draw::Quality, 0);
        let nearness = (-((f64::from(channel) - INGRESS_CHANNEL) / 4.0).powi(2)).exp();
        let noise = self.ingress * (2.5 + 10.5 * nearness) + self.loss / 4.0;
        39.5 + own + 0.3 * self.draw(Draw::Ripple, channel) - noise
    }

    /// In dBmV; for OFDMA, in 1.6 MHz.
    pub(super) fn transmit_power(self, channel: u32, seconds: f64) -> f64 {
        let level = 42.5 + 3.0 * self.draw(Draw::Distance, 0) + 0.7 * self.loss;
        let narrower = if channel == layout::OFDMA { 6.0 } else { 0.0 };
        level + 0.4 * f64::from(channel) - narrower + 0.3 * self.drift(channel, seconds)
    }

    /// The power that the CMTS receives, in dBmV. Ranging holds it near zero, unless the modem is
    /// already at full power.
    pub(super) fn received_power(self, channel: u32, seconds: f64) -> f64 {
        0.5 * self.draw(Draw::Return, channel) - self.loss / 5.0
            + 0.3 * self.drift(channel, seconds)
    }

    pub(super) fn upstream_snr(self, channel: u32, seconds: f64) -> f64 {
        self.usual_upstream_snr(channel) + (0.3 + self.ingress) * self.drift(channel, seconds)
    }

    /// Ingress is worst at the bottom of the return band.
    fn usual_upstream_snr(self, channel: u32) -> f64 {
        let noise = self.ingress * (14.0 - 2.5 * f64::from(channel)) + self.loss / 5.0;
        36.0 + 0.5 * self.draw(Draw::Return, channel) - noise
    }

    pub(super) fn downstream_codewords(self, channel: u32, seconds: f64) -> CodewordCounts {
        self.codewords(40_000.0, self.usual_downstream_snr(channel) - 31.0, seconds)
    }

    pub(super) fn upstream_codewords(self, channel: u32, seconds: f64) -> CodewordCounts {
        self.codewords(2000.0, self.usual_upstream_snr(channel) - 25.0, seconds)
    }

    /// The codeword counters after `seconds`. One codeword in 10,000 is lost at an SNR `margin` of
    /// zero, and ten times as many for every 2 dB less.
    fn codewords(self, per_second: f64, margin: f64, seconds: f64) -> CodewordCounts {
        let lost = 1e-4 * 10f64.powf(-margin / 2.0);
        let repaired = 4e-3 * 10f64.powf(-margin / 3.0);
        // Errors are most frequent when the levels are lowest. This is the integral of that rate,
        // so the counters never fall.
        let ebb = |seconds: f64| self.angle(seconds).cos() * SWELL_SECONDS / TAU;
        let exposure = seconds + 0.7 * (ebb(seconds) - ebb(0.0));
        let count = |share: f64, seconds: f64| (per_second * share * seconds) as u64;
        CodewordCounts {
            unerrored: count(1.0 - lost - repaired, seconds),
            corrected: count(repaired, exposure),
            uncorrectable: count(lost, exposure),
        }
    }

    /// A few a week on a clean line, and a few a minute on the worst.
    pub(super) fn t3_timeouts(self, channel: u32, seconds: f64) -> u32 {
        (seconds * (5e-6 + 0.05 * self.ingress.powi(3) / f64::from(channel + 1))) as u32
    }

    pub(super) fn t4_timeouts(self, channel: u32, seconds: f64) -> u32 {
        self.t3_timeouts(channel, seconds) / 400
    }

    /// The variation of a level, from -1 to 1: a slow sine wave, plus jitter from second to second.
    fn drift(self, channel: u32, seconds: f64) -> f64 {
        let jitter = self.draw(Draw::Jitter, (seconds as u32).wrapping_mul(64) ^ channel);
        0.7 * self.angle(seconds).sin() + 0.3 * jitter
    }

    fn angle(self, seconds: f64) -> f64 {
        TAU * (seconds / SWELL_SECONDS + self.draw(Draw::Phase, 0))
    }

    /// A fixed pseudo-random number from -1 to 1.
    fn draw(self, draw: Draw, which: u32) -> f64 {
        let input = u64::from(self.modem) << 32 | u64::from(which);
        f64::from(xxh3_64_with_seed(&input.to_le_bytes(), draw as u64) as i32) / 2f64.powi(31)
    }
}

impl CodewordCounts {
    pub(super) fn total(self) -> u64 {
        self.unerrored + self.corrected + self.uncorrectable
    }
}
