//! A server in a child process, and the little HTTP that it takes to question it.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};

use super::{number_after, process};

const PATIENCE: Duration = Duration::from_secs(120);

/// It is killed when this is dropped.
pub struct Daemon(Child);

impl Daemon {
    /// Returns once `path` answers 200.
    pub fn start(command: &mut Command, endpoint: Endpoint, path: &str) -> Result<Self> {
        let (mut daemon, started) = (Self(command.spawn()?), Instant::now());
        while endpoint.get(path).is_err() {
            if let Some(status) = daemon.0.try_wait()? {
                bail!("{command:?} ended with {status}");
            }
            ensure!(started.elapsed() < PATIENCE, "{command:?} did not become ready");
            sleep(Duration::from_millis(50));
        }
        Ok(daemon)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn cpu(&self) -> Result<Duration> {
        process::cpu_so_far(&self.0).context("this system does not tell a child's CPU time")
    }

    /// The name and the CPU time of each thread, by its id.
    pub fn cpu_by_thread(&self) -> Result<BTreeMap<u32, (String, Duration)>> {
        let thread = |folder: fs::DirEntry| {
            let read = |file| fs::read_to_string(folder.path().join(file)).ok();
            let nanos = read("schedstat")?.split(' ').next()?.parse().ok()?;
            let id = folder.file_name().to_str()?.parse().ok()?;
            Some((id, (read("comm")?.trim().to_owned(), Duration::from_nanos(nanos))))
        };
        Ok(fs::read_dir(format!("/proc/{}/task", self.id()))?
            .flatten()
            .filter_map(thread)
            .collect())
    }

    /// In bytes: `VmRSS` is the resident size now, and `VmHWM` its peak.
    pub fn memory(&self, field: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        Ok(1024 * number_after(&format!("{field}:"), &status).context("the process has ended")?)
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.0.try_wait()?.map_or(Ok(()), |status| bail!("it ended by itself, with {status}"))
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        Ok(kill(process::pid(&self.0), signal)?)
    }

    pub fn stop(mut self) -> Result<()> {
        self.signal(Signal::SIGTERM)?;
        let status = self.0.wait()?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Endpoint(pub SocketAddr);

impl Endpoint {
    /// A loopback port that was free a moment ago.
    pub fn unused() -> Result<Self> {
        Ok(Self(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?))
    }

    pub fn get(self, path: &str) -> Result<Vec<u8>> {
        self.exchange(&format!("GET {path} HTTP/1.0\r\n\r\n"))
    }

    pub fn text(self, path: &str) -> Result<String> {
        Ok(String::from_utf8(self.get(path)?)?)
    }

    pub fn query(self, query: &str) -> Result<serde_json::Value> {
        let body = serde_json::json!({ "query": query }).to_string();
        let head = "POST /graphql HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length";
        let mut answer: serde_json::Value = serde_json::from_slice(
            &self.exchange(&format!("{head}: {}\r\n\r\n{body}", body.len()))?,
        )?;
        ensure!(answer.get("errors").is_none(), "{answer}");
        Ok(answer["data"].take())
    }

    pub fn save_profile(self, duration: Duration, file: &Path) -> Result<()> {
        let profile =
            self.get(&format!("/debug/pprof/profile?seconds={}", duration.as_secs().max(1)))?;
        fs::write(file, profile).with_context(|| file.display().to_string())
    }

    fn exchange(self, request: &str) -> Result<Vec<u8>> {
        let (mut stream, mut answer) = (TcpStream::connect(self.0)?, Vec::new());
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        stream.read_to_end(&mut answer)?;
        ensure!(answer.get(9..12) == Some(b"200"), "{}", String::from_utf8_lossy(&answer));
        let head = answer
            .windows(4)
            .position(|it| it == b"\r\n\r\n")
            .context("an answer without a body")?;
        Ok(answer.split_off(head + 4))
    }
}
