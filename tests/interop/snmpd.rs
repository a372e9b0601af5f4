//! net-snmp's agent on a loopback port, isolated from the machine's own configuration and state.

use std::{
    fs,
    net::{SocketAddr, UdpSocket},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// A running snmpd, which is stopped when this is dropped.
pub struct Snmpd {
    child: Child,
    address: SocketAddr,
    home: TempDir,
}

impl Snmpd {
    /// Starts an agent with these lines of snmpd.conf, such as `rocommunity public 127.0.0.1`.
    pub fn start(config: &str) -> Self {
        // snmpd cannot say which port it was given, and another test may take a free one first.
        let mut log = String::new();
        for _ in 0..3 {
            let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut snmpd = Self::spawn(config, address);
            if snmpd.comes_up() {
                return snmpd;
            }
            log = snmpd.log();
        }
        panic!("snmpd did not start:\n{log}");
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Replaces it with a new agent at the same address, which remembers nothing.
    #[allow(dead_code, reason = "not every test program that has this file restarts an agent")]
    pub fn restart(&mut self, config: &str) {
        self.stop();
        *self = Self::spawn(config, self.address);
        assert!(self.comes_up(), "snmpd did not start again:\n{}", self.log());
    }

    fn comes_up(&mut self) -> bool {
        let deadline = Instant::now() + Duration::from_secs(20);
        while self.child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            // It logs its version once its ports are open.
            if self.log().contains("NET-SNMP version") {
                return true;
            }
            thread::sleep(Duration::from_millis(20));
        }
        false
    }

    fn stop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }

    fn spawn(config: &str, address: SocketAddr) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join("agent.conf"), format!("{config}\n")).unwrap();
        // An ordinary user's PATH lacks /usr/sbin.
        let program = Some("/usr/sbin/snmpd").filter(|it| Path::new(it).exists());
        let child = net_snmp(program.unwrap_or("snmpd"), home.path())
            // SMUX would listen on every interface.
            .args(["-f", "-C", "-c", "agent.conf", "-Lf", "log", "-I", "-smux"])
            .arg(format!("udp:{address}"))
            .current_dir(home.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("net-snmp's snmpd is installed");
        Self { child, address, home }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }
}

impl Drop for Snmpd {
    fn drop(&mut self) {
        self.stop();
    }
}

/// One of net-snmp's programs, which loads no MIBs and keeps its files in `home`.
pub fn net_snmp(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("MIBS", "").env("SNMPCONFPATH", home).stdin(Stdio::null());
    command.env("SNMP_PERSISTENT_DIR", home.join("state"));
    command
}
