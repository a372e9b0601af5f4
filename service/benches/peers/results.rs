//! Every contender's runs in one scenario.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};

use crate::{
    contender::{Contender, Run, Scenario},
    support::{
        mebibytes, micros_each,
        table::{Table, cell},
    },
};

pub struct Results {
    scenario: Scenario,
    /// Each contender's runs, cheapest first.
    rows: Vec<(Contender, Vec<Run>)>,
}

impl Results {
    /// The contenders take turns, so that a slow minute of the machine's costs them all alike.
    pub fn measure(scenario: Scenario, contenders: &[Contender], runs: u32) -> Result<Self> {
        let able = contenders.iter().filter(|contender| contender.can_run(scenario.fleet));
        let mut rows: Vec<_> = able.map(|&contender| (contender, Vec::new())).collect();
        rows.iter().try_for_each(|(contender, _)| contender.check(scenario))?;
        for _ in 0..runs {
            for (contender, runs) in &mut rows {
                runs.push(contender.measure(scenario)?);
                runs.sort_by_key(|run| run.usage.cpu);
            }
        }
        Ok(Self { scenario, rows })
    }

    /// Fails unless the run did all its work, since its figures would otherwise mean nothing.
    pub fn ensure_complete(&self) -> Result<()> {
        let live = self.scenario.fleet.live();
        for (contender, runs) in &self.rows {
            for Run { devices_ok, .. } in runs {
                let label = contender.label();
                ensure!(*devices_ok == live, "{label} read {devices_ok} of {live} live devices");
            }
        }
        Ok(())
    }

    /// The run whose CPU time is the median.
    fn median(&self, contender: Contender) -> Option<&Run> {
        let (_, runs) = self.rows.iter().find(|(it, _)| *it == contender)?;
        runs.get(runs.len() / 2)
    }

    /// In microseconds a modem.
    pub fn cpu(&self, contender: Contender) -> Option<f64> {
        Some(micros_each(self.median(contender)?.usage.cpu, self.scenario.fleet.devices))
    }

    pub fn simulator_cpu(&self, contender: Contender) -> Option<f64> {
        Some(micros_each(self.median(contender)?.served.cpu?, self.scenario.fleet.devices))
    }

    pub fn ratio(&self, contender: Contender, base: Contender) -> Option<f64> {
        Some(self.cpu(contender)? / self.cpu(base)?)
    }

    /// As the simulator counts them, for each modem.
    pub fn requests(&self, contender: Contender) -> Option<f64> {
        let served = self.median(contender)?.served;
        Some(
            (served.requests + served.kernel_drops) as f64 / f64::from(self.scenario.fleet.devices),
        )
    }

    /// In MiB.
    pub fn resident(&self, contender: Contender) -> Option<f64> {
        Some(mebibytes(self.median(contender)?.usage.peak_resident))
    }

    /// What the kernel dropped in all of cablewatch's runs.
    pub fn own_drops(&self) -> Option<f64> {
        let own = self.rows.iter().filter(|(contender, _)| contender.is_cablewatch());
        let runs = own.flat_map(|(_, runs)| runs);
        runs.map(|run| Some(run.own_drops? as f64)).reduce(|a, b| Some(a? + b?))?
    }
}

impl Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new([
            "",
            "CPU a modem",
            "range",
            "to snmp2",
            "to floor",
            "requests",
            "resident",
            "wall",
            "ok",
            "drops",
            "RcvbufErrors",
            "simulator",
        ]);
        for &(contender, ref runs) in &self.rows {
            let cpu = |run: &Run| micros_each(run.usage.cpu, self.scenario.fleet.devices);
            let most = |count: fn(&Run) -> Option<u64>| {
                cell(runs.iter().filter_map(count).max().map(|it| it as f64), 0, "")
            };
            table.add([
                contender.label().into(),
                cell(self.cpu(contender), 1, " µs"),
                format!("{:.0}-{:.0}", cpu(&runs[0]), cpu(&runs[runs.len() - 1])),
                cell(self.ratio(contender, Contender::Snmp2), 2, "x"),
                cell(self.ratio(contender, Contender::Floor), 2, "x"),
                cell(self.requests(contender), 2, ""),
                cell(self.resident(contender), 1, " MiB"),
                cell(self.median(contender).map(|run| run.usage.wall.as_secs_f64()), 2, " s"),
                cell(runs.iter().map(|run| run.devices_ok).min().map(f64::from), 0, ""),
                most(|run| run.own_drops),
                most(|run| run.machine_drops),
                cell(self.simulator_cpu(contender), 1, " µs"),
            ]);
        }
        table.fmt(f)
    }
}
