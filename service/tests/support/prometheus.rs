//! A real Prometheus on loopback.

use std::{net::TcpListener, path::Path, process::Command};

use serde_json::Value;

use super::{client::Client, process::Process};

pub struct Prometheus {
    pub client: Client,
    _process: Process,
}

impl Prometheus {
    /// Starts it with the folder's `prometheus.yml`.
    pub fn start(folder: &Path) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={address}")).current_dir(folder);
        let process = Process::start(&mut command);
        process.logs("Server is ready");
        Self { client: Client { address, key: None }, _process: process }
    }

    /// The series that a PromQL expression gives.
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let expression: String = expression.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let reply = self.client.get(&format!("/api/v1/query?query={expression}"));
        serde_json::from_value(reply.json()["data"]["result"].take()).unwrap()
    }
}
