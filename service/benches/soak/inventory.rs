//! The inventory file: the odd agents, and a range of the simulator's modems that moves to and fro.

use std::{
    fs,
    net::SocketAddr,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::support::simulator::{Fleet, Simulator};

pub struct Inventory {
    path: PathBuf,
    /// The simulator's, which has more modems than are listed at any time.
    pub fleet: Fleet,
    modems: Vec<String>,
    listed: Range<u32>,
    odd: Vec<String>,
}

impl Inventory {
    /// `odd` are whole rows, of `id`, `address`, `community` and `group`.
    pub fn write(
        path: PathBuf,
        (simulator, fleet): (&Simulator, Fleet),
        listed: u32,
        odd: Vec<String>,
    ) -> Result<Self> {
        let modems = fs::read_to_string(simulator.inventory())?;
        let modems = modems.lines().skip(1).map(|row| format!("{row},\n")).collect();
        let inventory = Self { path, fleet, modems, listed: 0..listed, odd };
        inventory.rewrite()?;
        Ok(inventory)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn simulator_port(&self) -> Result<u16> {
        let address = self.modems[0].split(',').nth(1).context("a row has no address")?;
        Ok(address.parse::<SocketAddr>()?.port())
    }

    fn rows(&self) -> impl Iterator<Item = &str> {
        let modems = &self.modems[self.listed.start as usize..self.listed.end as usize];
        self.odd.iter().chain(modems).map(String::as_str)
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.rows().filter_map(|row| row.split(',').next())
    }

    pub fn count(&self) -> usize {
        self.odd.len() + self.listed.len()
    }

    /// The listed modems that answer.
    pub fn live(&self) -> u32 {
        let live_before = |devices| Fleet { devices, ..self.fleet }.live();
        live_before(self.listed.end) - live_before(self.listed.start)
    }

    fn spare(&self) -> u32 {
        self.fleet.devices - self.listed.len() as u32
    }

    pub fn always_listed(&self) -> Range<u32> {
        self.spare()..self.fleet.devices - self.spare()
    }

    fn text(&self) -> String {
        ["id,address,community,group\n"].into_iter().chain(self.rows()).collect()
    }

    /// Removes the modems at one end and adds as many at the other, by renaming a file into place.
    pub fn shift(&mut self) -> Result<()> {
        let start = self.spare() - self.listed.start;
        self.listed = start..start + self.listed.len() as u32;
        let new = self.path.with_extension("new");
        fs::write(&new, self.text())?;
        Ok(fs::rename(new, &self.path)?)
    }

    /// Leaves half of the file, ending in a row that is valid and lacks only its line break.
    pub fn cut(&self) -> Result<()> {
        let text = self.text();
        let end = text[..text.len() / 2].rfind('\n').unwrap_or_default();
        Ok(fs::write(&self.path, &text[..end])?)
    }

    pub fn rewrite(&self) -> Result<()> {
        Ok(fs::write(&self.path, self.text())?)
    }
}
