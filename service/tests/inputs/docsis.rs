//! Channels, thresholds and descriptions, from values as modems give them.

use cablewatch::{OidBuf, Value};
use cablewatch_service::{
    docsis::{
        ChannelKind::Ofdm,
        ChannelReader, Channels, Count, Description, Measure, Summary, Thresholds,
        measure::Measure::{HighestOfdmaPower, HighestTransmitPower, LowestSnr},
    },
    profile::Catalogue,
};

/// Reads `name.index=value`, where a counter is `32:total/rate` or `64:total/rate`. The order of
/// the values must not matter, so they are also read backwards.
fn channels(values: &str) -> Channels {
    let read = |values: &mut dyn Iterator<Item = &str>| {
        let mut reader = ChannelReader::default();
        for text in values {
            let (name, value) = text.split_once('=').unwrap();
            let (name, index) = name.split_once('.').unwrap();
            let column = &Catalogue::built_in().by_name(name).expect(name).object.oid;
            let oid: OidBuf = format!("{column}.{index}").parse().unwrap();
            let (value, rate) = value.split_once('/').unwrap_or((value, ""));
            let value = match value.split_once(':') {
                Some(("32", total)) => Value::Counter32(total.parse().unwrap()),
                Some((_, total)) => Value::Counter64(total.parse().unwrap()),
                None => value.parse().map_or(Value::OctetString(value.as_bytes()), Value::Integer),
            };
            reader.add(oid.as_oid(), value, rate.parse().ok());
        }
        reader.finish()
    };
    let forwards = read(&mut values.split_whitespace());
    assert_eq!(forwards, read(&mut values.split_whitespace().rev()));
    forwards
}

fn count(total: u64, rate: f64) -> Option<Count> {
    Some(Count { total, rate: Some(rate) })
}

#[test]
fn single_carrier_channels_are_scaled_joined_and_put_in_order_of_frequency() {
    let Channels { downstream, upstream } = channels(
        "docsIfDownChannelId.3=9 docsIfDownChannelFrequency.3=603000000 docsIfDownChannelPower.3=-47
         docsIfDownChannelModulation.3=4 docsIfSigQSignalNoise.3=389 docsIf3SignalQualityExtRxMER.3=380
         docsIfSigQUncorrectables.3=32:5/9 docsIfSigQExtUncorrectables.3=64:4294967301/2
         docsIfSigQCorrecteds.3=32:70/8 docsIfSigQExtUnerroreds.3=64:1000/990
         docsIfDownChannelFrequency.48=597000000 docsIfDownChannelId.48=0 docsIfDownChannelPower.48=high
         docsIfDownChannelFrequency.49=0 docsIfSigQSignalNoise.49=0 docsIfDownChannelPower.50=1
         docsIf3CmStatusUsTxPower.4=443 docsIf3CmStatusUsT3Timeouts.4=32:3/0.5 docsIfCmStatusTxPower.2=1
         docsIfUpChannelFrequency.80=0 docsIf3CmStatusUsTxPower.80=0 sysUpTime.0=7",
    );
    assert_eq!(downstream.iter().map(|it| it.if_index).collect::<Vec<_>>(), [48, 3, 50]);
    assert_eq!((downstream[0].channel_id, downstream[0].power_dbmv), (None, None));
    let it = downstream[1];
    assert_eq!((it.channel_id, it.modulation), (Some(9), Some("qam256")));
    assert_eq!((it.power_dbmv, it.snr_db), (Some(-4.7), Some(38.9)));
    assert_eq!(it.codewords.uncorrectable, count(4_294_967_301, 2.0));
    assert_eq!(it.codewords.uncorrectable_ratio(), Some(0.002));
    let [it] = upstream[..] else { panic!("{upstream:?}") };
    assert_eq!((it.power_dbmv, it.t3_timeouts), (Some(44.3), count(3, 0.5)));
}

#[test]
fn an_older_modems_one_upstream_takes_the_power_of_its_mac_interface() {
    let status = "docsIfCmStatusTxPower.2=475 docsIfCmStatusT4Timeouts.2=32:1/0";
    let [it] = channels(&format!("{status} docsIfUpChannelId.4=2")).upstream[..] else { panic!() };
    assert_eq!((it.if_index, it.channel_id, it.power_dbmv), (4, Some(2), Some(47.5)));
    assert_eq!(it.t4_timeouts, count(1, 0.0));
    assert_eq!(channels(status).upstream[0].power_dbmv, Some(47.5));
    let bonded = channels(&format!("{status} docsIfUpChannelId.4=2 docsIfUpChannelId.80=3"));
    assert_eq!(bonded.readings(Measure::UpstreamPower).count(), 0);
}

#[test]
fn an_ofdm_channel_combines_its_bands_and_data_profiles() {
    let ofdm = "docsIf31CmDsOfdmChanSubcarrierZeroFreq.159=700000000
         docsIf31CmDsOfdmChanFirstActiveSubcarrierNum.159=148
         docsIf31CmDsOfdmChanLastActiveSubcarrierNum.159=3947 docsIf31CmDsOfdmChanSubcarrierSpacing.159=50
         docsIf31CmDsOfdmChannelPowerRxPower.159.0=900 docsIf31CmDsOfdmChannelPowerRxPower.159.1=10
         docsIf31CmDsOfdmChannelPowerRxPower.159.2=-40
         docsIf31CmDsOfdmProfileStatsTotalCodewords.159.0=64:100/10
         docsIf31CmDsOfdmProfileStatsTotalCodewords.159.1=64:900/90
         docsIf31CmDsOfdmProfileStatsTotalCodewords.159.255=64:7777/77
         docsIf31CmDsOfdmProfileStatsCorrectedCodewords.159.1=64:600/60
         docsIf31CmDsOfdmProfileStatsUncorrectableCodewords.159.1=64:10/1
         docsIfDownChannelPower.159=0 docsIfSigQSignalNoise.159=0";
    let with_mer = |mer| channels(&format!("{ofdm} docsPnmCmDsOfdmRxMerMean.159={mer}")).downstream;
    let [it] = with_mer(4125)[..] else { panic!() };
    assert_eq!((it.kind, it.frequency_hz, it.width_hz), (Ofdm, Some(802_375_000.0), Some(190e6)));
    assert_eq!((it.power_dbmv, it.snr_db), (Some(-1.5), Some(41.25)));
    assert_eq!(it.codewords.unerrored, count(390, 39.0));
    assert_eq!(it.codewords.uncorrectable_ratio(), Some(0.01));
    assert_eq!([0, 65535].map(|unmeasured| with_mer(unmeasured)[0].snr_db), [None, None]);
}

#[test]
fn ofdma_power_is_in_quarters_or_else_in_the_older_tenths() {
    let power = |raw| {
        let channels = channels(&format!("docsIf31CmUsOfdmaChanTxPower.160={raw}"));
        channels.readings(Measure::OfdmaPower).collect::<Vec<_>>()
    };
    assert_eq!([power(153), power(383)], [[38.25], [38.3]]);
}

#[test]
fn a_cmts_has_no_channels_and_a_flood_of_rows_is_bounded() {
    let cmts = "docsIfDownChannelPower.9=380 docsIfUpChannelId.7=1 docsIfSigQSignalNoise.7=300";
    assert_eq!(channels(cmts), Channels::default());

    let downstreams = |count: u32| -> String {
        (100..100 + count).map(|row| format!("docsIfDownChannelPower.{row}=380 ")).collect()
    };
    assert_eq!(channels(&downstreams(256)).downstream.len(), 256);
    assert_eq!(channels(&downstreams(10_000)), Channels::default());
    assert_eq!(channels(&(downstreams(300) + cmts)), Channels::default());
}

#[test]
fn a_flood_of_rows_does_not_cost_the_next_modem_its_channels() {
    let (mut reader, mut channels) = (ChannelReader::default(), Channels::default());
    for (rows, expected) in [(300, 0), (2, 2)] {
        for row in 0..rows {
            let oid: OidBuf = format!("1.3.6.1.2.1.10.127.1.1.1.1.6.{row}").parse().unwrap();
            reader.add(oid.as_oid(), Value::Integer(0), None);
        }
        reader.drain_into(&mut channels);
        assert_eq!(channels.downstream.len(), expected);
    }
}

#[test]
fn a_transmitter_that_is_not_sending_has_no_power() {
    let channels = channels(
        "docsIfUpChannelFrequency.4=17600000 docsIf3CmStatusUsTxPower.4=0
         docsIfUpChannelFrequency.80=24000000 docsIf3CmStatusUsTxPower.80=440
         docsIf31CmUsOfdmaChanTxPower.160=0",
    );
    let powers: Vec<_> = channels.upstream.iter().map(|it| it.power_dbmv).collect();
    assert_eq!(powers, [None, Some(44.0), None]);
}

#[test]
fn thresholds_include_their_limits_and_can_be_set() {
    let channels = channels(
        "docsIfDownChannelPower.3=-100 docsIfSigQSignalNoise.3=329 docsIf3CmStatusUsTxPower.4=460
         docsIf31CmUsOfdmaChanTxPower.160=184",
    );
    let breaches = |settings: &str| {
        let thresholds = toml::from_str::<Thresholds>(settings).map_err(|it| it.to_string())?;
        Ok::<_, String>(Summary::of_channels(&channels).breaches(&thresholds).collect::<Vec<_>>())
    };
    assert_eq!(breaches("").unwrap(), [LowestSnr, HighestOfdmaPower]);
    let own = "downstream_snr = { min = 30 }\nofdma_power = {}\nupstream_power = { max = 45.9 }";
    assert_eq!(breaches(own).unwrap(), [HighestTransmitPower]);
    for (key, measure) in [
        ("downstream_power", Measure::DownstreamPower),
        ("downstream_snr", Measure::DownstreamSnr),
        ("upstream_power", Measure::UpstreamPower),
        ("ofdma_power", Measure::OfdmaPower),
        ("received_power", Measure::ReceivedPower),
        ("upstream_snr", Measure::UpstreamSnr),
        ("uncorrectable_ratio", Measure::UncorrectableRatio),
    ] {
        let set = toml::from_str::<Thresholds>(&format!("{key}.min = 99")).unwrap();
        assert_eq!(set.of(measure).min, Some(99.0));
    }
    for (settings, problem) in [
        ("upstream_power = { min = 2, max = 1 }", "above its `max`"),
        ("upstream_power = { min = nan }", "finite"),
        ("upstream_power = { least = 1 }", "unknown field `least`"),
        ("snr = { min = 1 }", "unknown field `snr`"),
    ] {
        assert!(breaches(settings).unwrap_err().contains(problem), "{settings}");
    }
}

#[test]
fn vendor_model_and_firmware_come_from_sys_descr() {
    for (text, expected) in [
        (
            "Modem <<HW_REV: 1.0; VENDOR: Example, Inc.; BOOTR: 2.4; SW_REV: 9.1:a; MODEL: EX 32>> x",
            [Some("Example, Inc."), Some("EX 32"), Some("9.1:a")],
        ),
        ("<<model:a;\r\nVendor:  b ;SW_REV: ;MODEL: c;>>", [Some("b"), Some("a"), None]),
        ("<<VENDOR: Example; MODEL: cut sho", [Some("Example"), None, None]),
        ("<<VENDOR: <b>é</b>; MODEL: <i>>>", [Some("<b>é</b>"), Some("<i>"), None]),
        ("Linux; VENDOR: none", [None; 3]),
        (">> <<", [None; 3]),
    ] {
        let Description { vendor, model, firmware } = Description::parse(text);
        assert_eq!([vendor, model, firmware], expected, "{text}");
    }
}
