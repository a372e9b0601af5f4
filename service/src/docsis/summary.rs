//! A modem's summary: the few numbers that are stored beside its record, so that rankings need not
//! decode the record.

use super::{
    ChannelKind, Channels, Codewords, Thresholds,
    measure::{
        Extreme,
        Measure::{self, *},
    },
};

/// The value of each [`Measure`] for one device, in the order of [`Measure::ALL`]. `None` means
/// that the value is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary(pub [Option<f64>; Measure::ALL.len()]);

impl Summary {
    /// The database columns that store a summary, in the same order.
    pub const COLUMNS: [&str; Measure::ALL.len()] = Measure::COLUMNS;

    pub fn of_channels(channels: &Channels) -> Self {
        let mut summary = Self::default();
        summary.add_channels(channels);
        summary
    }

    pub(super) fn add_channels(&mut self, channels: &Channels) {
        for channel in &channels.downstream {
            self.add_downstream(channel.power_dbmv, channel.snr_db, &channel.codewords);
        }
        for channel in &channels.upstream {
            let measures = match channel.kind {
                ChannelKind::SingleCarrier => [LowestTransmitPower, HighestTransmitPower],
                ChannelKind::Ofdm => [LowestOfdmaPower, HighestOfdmaPower],
            };
            measures.into_iter().for_each(|measure| self.add(measure, channel.power_dbmv));
        }
    }

    #[inline(always)]
    pub(super) fn add_downstream(
        &mut self,
        power: Option<f64>,
        snr: Option<f64>,
        codewords: &Codewords,
    ) {
        self.add(LowestPower, power);
        self.add(HighestPower, power);
        self.add(LowestSnr, snr);
        self.add(UncorrectableRate, codewords.uncorrectable.and_then(|it| it.rate));
        self.add(UncorrectableRatio, codewords.uncorrectable_ratio());
    }

    /// Takes one channel's reading into a measure.
    #[inline(always)]
    fn add(&mut self, measure: Measure, reading: Option<f64>) {
        let (Some(reading), slot) = (reading, &mut self.0[measure as usize]) else { return };
        *slot = Some(slot.map_or(reading, |known| match measure.worst() {
            _ if measure == UncorrectableRate => known + reading,
            Extreme::Lowest if reading < known => reading,
            Extreme::Highest if reading > known => reading,
            _ => known,
        }));
    }

    pub fn get(&self, measure: Measure) -> Option<f64> {
        self.0[measure as usize]
    }

    /// The measures that are past their thresholds.
    pub fn breaches(&self, thresholds: &Thresholds) -> impl Iterator<Item = Measure> {
        Measure::ALL.into_iter().filter(move |&measure| {
            let known = self.get(measure).zip(measure.limit(thresholds));
            known.is_some_and(|(value, limit)| measure.worst().is_beyond(value, limit))
        })
    }
}
