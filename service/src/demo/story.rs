//! What happens to the demo's plant, so that every page has something to show within a minute.

use std::{convert::Infallible, f32::consts::TAU, future::pending, time::Duration};

use tokio::{task::spawn_blocking, time::sleep};

use super::{NOISY_NODE, Plant, Registration, handles::Modem};
use crate::{
    docsis::{CmtsMeasure, measure::Measure},
    store::{
        self, Connection, StoreError,
        plant::{self, Round, SampledMeasure},
    },
    support::time::Timestamp,
};

/// A modem of the noisy node that keeps dropping, and one that stops answering for a while.
const FLAPPING: u32 = 30;
const SILENT: u32 = 42;
const HOUR: Duration = Duration::from_secs(3600);
/// How many hours of samples are made up, and in how many of the last the noisy node was noisy.
const PAST_HOURS: u32 = 14 * 24;
const NOISY_HOURS: u32 = 9;

/// `interval` is the time between a modem's polls.
pub async fn play(plant: &Plant, interval: Duration, store: &store::Settings) -> Infallible {
    let modem = |number| plant.modems().nth(number as usize);
    sleep(3 * interval).await;
    let store = store.clone();
    // The past is made up before anything else happens, since it is modelled on the present.
    if let Ok(Err(error)) = spawn_blocking(move || store_fake_history(&store)).await {
        tracing::warn!("cannot make up the plant's history: {error}");
    }
    let flap = async {
        while let Some(modem) = modem(FLAPPING) {
            reboot(modem, interval).await;
            // Polls at the same time after each restart would all read the same sysUpTime.
            sleep(interval.mul_f64(3.3)).await;
        }
    };
    let fall_silent = async {
        while let Some(modem) = modem(SILENT) {
            modem.set_silent(true);
            sleep(30 * interval).await;
            modem.set_silent(false);
            sleep(30 * interval).await;
        }
    };
    let reboot_in_turn = async {
        for number in (1..).step_by(7) {
            reboot(plant.modem((number % plant.modems().len()) as u32), interval).await;
            sleep(12 * interval).await;
        }
    };
    tokio::join!(flap, fall_silent, reboot_in_turn);
    pending().await
}

/// Takes a modem offline, and brings it back with a coldStart trap.
async fn reboot(modem: Modem<'_>, interval: Duration) {
    if modem.is_online() {
        modem.set_state(Registration::Offline);
        sleep(3 * interval).await;
        if let Err(error) = modem.reboot() {
            tracing::warn!("modem {} could not send its coldStart: {error}", modem.id());
        }
    }
}

/// Stores hourly samples up to now, in which the SNR follows the time of day.
fn store_fake_history(settings: &store::Settings) -> Result<(), StoreError> {
    let (mut connection, now) = (Connection::open(settings)?, Timestamp::now());
    let present = plant::take(&connection, || now)?;
    let noisy = present.iter().find(|it| it.place.node.as_deref() == Some(NOISY_NODE));
    let noisy_cmts = noisy.and_then(|it| it.place.group.clone());
    for hours in 0..=PAST_HOURS {
        let mut samples = present.clone();
        for sample in &mut samples {
            let daily = 0.6 * (TAU * hours as f32 / 24.0).sin();
            let before_noise = 5.0 * (hours as f32 / NOISY_HOURS as f32).min(1.0);
            // The noisy node also sets the low of its CMTS.
            let better_by = match (sample.place.node.as_deref(), sample.place.group == noisy_cmts) {
                (Some(NOISY_NODE), _) => [before_noise; 3],
                (None, true) => [before_noise, 0.0, 0.0],
                _ => [0.0; 3],
            };
            for measure in [
                SampledMeasure::Modem(Measure::LowestSnr),
                SampledMeasure::Cmts(CmtsMeasure::LowestSnr),
            ] {
                let Some(spread) = sample.spread_mut(measure) else { continue };
                for (value, better_by) in [&mut spread.low, &mut spread.median, &mut spread.high]
                    .into_iter()
                    .zip(better_by)
                {
                    *value = ((*value + daily + better_by) * 10.0).round() / 10.0;
                }
            }
        }
        Round::at(now - hours * HOUR, settings.plant.step.0).store(&mut connection, &samples)?;
    }
    Ok(())
}
