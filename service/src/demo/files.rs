//! The configuration and the inventory with which `watch` can poll the plant.

use std::io::{self, Write};

use super::plant::Plant;

impl Plant {
    /// The `[cmts.NAME]` tables of a configuration file.
    pub fn cmts_tables(&self) -> String {
        let prefixes: Vec<_> = self.prefixes().iter().map(ToString::to_string).collect();
        let tables = self.cmtses().map(|cmts| {
            let (name, address, port) = (cmts.name(), cmts.address(), self.port());
            format!(
                "[cmts.{name}]\naddress = \"{address}\"\nprefixes = {prefixes:?}\nmodem_port = {port}\n"
            )
        });
        tables.collect::<Vec<_>>().join("\n")
    }

    /// The modems as an inventory, with the groups and tags that discovery would give them.
    pub fn write_inventory(&self, sink: impl Write) -> io::Result<()> {
        let mut sink = io::BufWriter::new(sink);
        writeln!(sink, "id,address,community,group,node,mac_domain")?;
        for (modem, agent) in self.modems().filter_map(|modem| Some((modem, modem.agent()?))) {
            let (id, address, community) = (modem.id(), agent.address(), agent.community());
            let community = community.expose().escape_ascii();
            let (cmts, node) = (modem.cmts().name(), modem.node().unwrap_or_default());
            writeln!(sink, "{id},{address},{community},{cmts},{node},{}", modem.mac_domain())?;
        }
        sink.flush()
    }
}
