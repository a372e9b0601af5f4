//! The faults, and what must be true after each.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use cablewatch_service::support::time::Timestamp;

use crate::{
    audit::Auditor,
    deployment::{Deployment, Role, USUALLY_DEAD_PERCENT, largest_file},
    disk, eventually,
    odd::Kind,
    support::{
        mebibytes,
        table::{Table, cell},
    },
    verdicts::{Check, Verdicts},
};

/// Less than the store's reserve, so that history has to make do with the pages that it has.
const NEARLY_FULL: u64 = 100 << 20;

pub struct Soak<'a> {
    pub deployment: Deployment<'a>,
    auditor: Auditor,
    verdicts: &'a Verdicts,
    table: Table<4>,
    /// The most stale modems since the last fault.
    most_stale: Option<u64>,
}

pub fn none(_: &mut Soak<'_>) -> Result<()> {
    Ok(())
}

/// Nine modems in ten fall silent for twice `max_age`, and at most 1% of the others may go stale.
pub fn outage(Soak { deployment, verdicts, .. }: &mut Soak<'_>) -> Result<()> {
    const SAMPLES: u32 = 10;
    let max_age = deployment.options.max_age.0;
    deployment.set_dead(90)?;
    // Until then the dead modems still count as fresh, and would hide stale ones among those that
    // answer.
    sleep(max_age);
    let (live, mut most_stale) = (u64::from(deployment.inventory.live()), 0);
    for _ in 0..SAMPLES {
        sleep(max_age / SAMPLES);
        most_stale = most_stale.max(deployment.stale()?);
    }
    let finding = format!("at most {most_stale} of the {live} live modems were stale");
    verdicts.say(&finding);
    let holds = most_stale <= live.div_ceil(100);
    verdicts.note(Check::Outage, holds.then_some(()).context(finding));
    deployment.set_dead(USUALLY_DEAD_PERCENT)
}

pub fn reload(Soak { deployment, .. }: &mut Soak<'_>) -> Result<()> {
    let mut expect = |outcome, act: fn(&mut Deployment<'_>) -> Result<()>| {
        let series = format!("reloads_total{{outcome=\"{outcome}\"}}");
        let before = deployment.metric(&series)?;
        act(deployment)?;
        eventually(deployment.options, || {
            ensure!(deployment.metric(&series)? > before, "{series} did not grow");
            let (devices, listed) = (deployment.metric("devices")?, deployment.inventory.count());
            ensure!(devices == listed as f64, "watch has {devices} of {listed} devices");
            Ok(())
        })
    };
    let shifted = expect("ok", |deployment| deployment.inventory.shift()).context("other devices");
    let cut = expect("failed", |deployment| deployment.inventory.cut()).context("half a file");
    let whole =
        expect("ok", |deployment| deployment.inventory.rewrite()).context("the whole file again");
    shifted
        .and(cut)
        .and(whole)
        .and(expect("ok", |deployment| deployment.hang_up()).context("SIGHUP"))
}

/// Leaves the disk full.
pub fn fill_disk(soak: &mut Soak<'_>) -> Result<()> {
    let options = soak.deployment.options;
    soak.deployment.disk.fill(NEARLY_FULL)?;
    sleep(options.percent(1));
    soak.note_newest();
    let deployment = &soak.deployment;
    eventually(options, || deployment.disk.choke())?;
    // Long enough for every device to go stale, and for pending polls to reach their limit.
    sleep(options.percent(4).min(options.max_age.0 * 3 / 2));
    eventually(options, || {
        let refusal = deployment.admin.get("/readyz").err().map(|it| it.to_string());
        ensure!(refusal.is_some_and(|it| it.contains(" 503 ")), "watch did not turn unready");
        Ok(())
    })?;
    soak.audit();
    Ok(())
}

/// With both gone, `show` has to recover the log. It is read before new polls can hide a loss.
pub fn crash(soak: &mut Soak<'_>) -> Result<()> {
    soak.audit();
    soak.note_newest();
    soak.deployment.kill(Role::Watch)?;
    soak.deployment.kill(Role::Show)?;
    soak.deployment.start_one(Role::Show)?;
    soak.audit();
    Ok(())
}

/// `watch` is back at once, which is when a device is likeliest to be collected too often.
pub fn restart(soak: &mut Soak<'_>) -> Result<()> {
    soak.note_newest();
    soak.deployment.stop(Role::Watch)?;
    soak.deployment.start()?;
    soak.deployment.stop(Role::Show)
}

pub fn crash_on_full_disk(soak: &mut Soak<'_>) -> Result<()> {
    let filled = fill_disk(soak);
    soak.note_newest();
    soak.deployment.kill(Role::Watch)?;
    soak.audit();
    filled
}

impl<'a> Soak<'a> {
    pub fn new(deployment: Deployment<'a>, verdicts: &'a Verdicts) -> Self {
        let table = Table::new(["Fault", "at", "most stale before it", "all collected after"]);
        Self { deployment, auditor: Auditor::default(), verdicts, table, most_stale: None }
    }

    /// Causes a fault, takes away what is left of its cause, and waits for the fleet to recover.
    pub fn inject(&mut self, name: &str, fault: fn(&mut Soak<'_>) -> Result<()>) {
        let (verdicts, at) = (self.verdicts, self.verdicts.elapsed());
        verdicts.say(name);
        verdicts.note(Check::Faults, fault(self).and(self.deployment.disk.empty()));
        for role in Role::BOTH {
            verdicts.note(Check::Processes, self.deployment.ensure_running(role));
        }
        let (ended, since) = (Instant::now(), Timestamp::now());
        verdicts.note(Check::Processes, self.deployment.start());
        let recovered = eventually(self.deployment.options, || self.ensure_collected(since));
        let took = verdicts.note(Check::Recovery, recovered).map(|()| ended.elapsed());
        self.audit();
        self.table.add([
            name.into(),
            cell(Some(at.as_secs_f64()), 0, " s"),
            cell(self.most_stale.take().map(|it| it as f64), 0, ""),
            cell(took.map(|it| it.as_secs_f64()), 1, " s"),
        ]);
    }

    /// A short fault leaves data fresh, so only a collection that began after it proves a recovery.
    fn ensure_collected(&self, since: Timestamp) -> Result<()> {
        let sql = "SELECT (SELECT count(*) FROM state WHERE collected_at >= ?1)
                        - (SELECT count(*) FROM device CROSS JOIN state USING (key)
                           WHERE group_name = 'odd' AND collected_at >= ?1)";
        let db = self.deployment.disk.read()?;
        let collected: u32 = db.query_row(sql, [since.as_millis()], |row| row.get(0))?;
        let live = self.deployment.inventory.live();
        ensure!(collected >= live - live / 1000, "{collected} of {live} modems were collected");
        let stale = self.deployment.stale()?;
        ensure!(stale <= u64::from(live / 1000), "{stale} of {live} modems are stale");
        Ok(())
    }

    /// Causes no fault for a time, and looks at freshness.
    pub fn idle(&mut self, time: Duration) {
        let until = Instant::now() + time;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            sleep(left.min(self.deployment.options.max_age.0 / 6));
            let stale = self.verdicts.note(Check::Answers, self.deployment.stale());
            self.most_stale = self.most_stale.max(stale);
        }
    }

    fn note_newest(&mut self) {
        self.verdicts.note(Check::Kept, self.auditor.note_newest(&self.deployment));
    }

    fn audit(&mut self) {
        self.verdicts.note(Check::Kept, self.auditor.audit(&self.deployment));
    }

    pub fn judge_odd_agents(&self) {
        let mut unconfirmed: Vec<_> = self
            .deployment
            .inventory
            .ids()
            .filter_map(|id| Some((id, Kind::of(id)?.status())))
            .collect();
        let judged = eventually(self.deployment.options, || {
            let agents = self.deployment.odd_agents()?;
            let status = |id| agents.iter().find(|it| it["id"] == id).map(|it| &it["status"]);
            unconfirmed.retain(|&(id, due)| status(id).is_none_or(|status| status != due));
            let Some(&(id, due)) = unconfirmed.first() else { return Ok(()) };
            anyhow::bail!("{id} is {:?} instead of {due}", status(id))
        });
        self.verdicts.note(Check::OddAgents, judged);
    }

    /// Stops both processes, examines what they leave, and returns the table of faults.
    pub fn finish(mut self) -> Table<4> {
        let verdicts = self.verdicts;
        verdicts.note(Check::Processes, self.deployment.stop(Role::Watch));
        verdicts.note(Check::Kept, self.auditor.audit_in_full(&self.deployment));
        verdicts.note(Check::Processes, self.deployment.stop(Role::Show));
        for role in Role::BOTH {
            verdicts.note(Check::Processes, self.deployment.ensure_no_panic(role));
        }
        verdicts.note(Check::Sound, self.ensure_sound());
        verdicts.note(Check::History, self.ensure_history_expired());
        self.table
    }

    fn ensure_sound(&self) -> Result<()> {
        let db = self.deployment.disk.read()?;
        let report: String = db.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
        ensure!(report == "ok", "{report}");
        Ok(())
    }

    fn ensure_history_expired(&self) -> Result<()> {
        let sql = "SELECT count(*), ifnull(max(id), 0) FROM slice";
        let (kept, made): (u32, u32) = self
            .deployment
            .disk
            .read()?
            .query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (size, most) =
            (disk::size(&self.deployment.disk.database()), largest_file(self.deployment.options));
        let (size, most) = (mebibytes(size), mebibytes(most));
        println!(
            "The file has {size:.0} MiB of an allowed {most:.0}, and {kept} of {made} slices.\n"
        );
        ensure!((1..made).contains(&kept), "history has {kept} of its {made} slices");
        ensure!(size <= most, "the file has grown to {size:.0} MiB");
        Ok(())
    }
}
