//! Child processes that log to a file and cannot outlive the harness.
//!
//! A child starts as `tether`, which asks the kernel for SIGKILL on its
//! parent's death and then becomes the real program. The kernel takes "parent" to mean the
//! spawning thread, so one thread that never ends does all the spawning.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::{paths, wait};

/// A command for [`Process::spawn`]. It has its own process group, so Ctrl-C reaches only us.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(paths::tether());
    command.arg(std::process::id().to_string()).arg(program).process_group(0).stdin(Stdio::null());
    command
}

fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Request = (Command, mpsc::Sender<io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        thread::spawn(move || {
            for (mut command, reply) in requests {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, child) = mpsc::channel();
    SPAWNER.send((command, reply)).map_err(io::Error::other)?;
    child.recv().map_err(io::Error::other)?
}

/// A running program, killed when dropped.
pub struct Process {
    child: Mutex<Child>,
    pid: Pid,
    stem: PathBuf,
    exit_is_expected: AtomicBool,
}

/// How a program ended, and what it wrote.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub struct Usage {
    /// User and system time, over all threads.
    pub cpu_seconds: f64,
    pub peak_bytes: u64,
}

impl Process {
    /// Sends standard error to `<stem>.log` and standard output to `<stem>.out`.
    pub fn spawn(mut command: Command, stem: PathBuf) -> Result<Self> {
        command
            .stdout(File::create(stem.with_extension("out"))?)
            .stderr(File::create(stem.with_extension("log"))?);
        let child = spawn_from_lasting_thread(command)?;
        Ok(Self {
            pid: Pid::from_child(&child),
            child: Mutex::new(child),
            stem,
            exit_is_expected: AtomicBool::new(false),
        })
    }

    pub fn log(&self) -> String {
        read_lossy(&self.stem.with_extension("log"))
    }

    /// Fails if the program has ended without being asked to.
    pub fn ensure_alive(&self) -> Result<()> {
        match self.child.lock().unwrap().try_wait()? {
            Some(status) if !self.exit_is_expected.load(Ordering::Relaxed) => bail!(
                "{} ended by itself with {status}:\n{}",
                self.stem.display(),
                last_lines(&self.log(), 10)
            ),
            _ => Ok(()),
        }
    }

    pub fn has_ended(&self) -> Result<bool> {
        Ok(self.child.lock().unwrap().try_wait()?.is_some())
    }

    /// Waits for the program to end by itself.
    pub fn finish(&self) -> Result<Outcome> {
        self.exit_is_expected.store(true, Ordering::Relaxed);
        let status = wait::until(&format!("{} exits", self.stem.display()), || {
            let status = self.child.lock().unwrap().try_wait()?;
            status.context("it is still running")
        })?;
        Ok(Outcome {
            status,
            stdout: read_lossy(&self.stem.with_extension("out")),
            stderr: self.log(),
        })
    }

    /// Sends SIGKILL and waits.
    pub fn kill(&self) -> Result<()> {
        self.signal(Signal::KILL)?;
        self.finish().map(drop)
    }

    /// Sends SIGTERM and waits.
    pub fn terminate(&self) -> Result<Outcome> {
        self.signal(Signal::TERM)?;
        self.finish()
    }

    /// Sends SIGTERM, and does not wait.
    pub fn ask_to_stop(&self) -> Result<()> {
        self.signal(Signal::TERM)
    }

    /// Sends SIGINT and waits.
    pub fn interrupt(&self) -> Result<Outcome> {
        self.signal(Signal::INT)?;
        self.finish()
    }

    pub fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        ensure!(!self.exit_is_expected.load(Ordering::Relaxed), "the process has already ended");
        self.ensure_alive()?;
        Ok(kill_process(self.pid, signal)?)
    }

    /// Watches the program until it ends, and says what it used. Call [`Self::finish`] next.
    pub fn usage(&self) -> Result<Usage> {
        let mut peak_bytes = 0;
        // A process that has ended has no memory figures, but keeps its times until it is reaped.
        while let Some(bytes) = self.peak_resident_bytes()? {
            peak_bytes = bytes;
            thread::sleep(Duration::from_millis(10));
        }
        Ok(Usage { peak_bytes, ..self.usage_so_far()? })
    }

    pub fn usage_so_far(&self) -> Result<Usage> {
        let (stat, peak_bytes) =
            (self.proc_file("stat")?, self.peak_resident_bytes()?.unwrap_or(0));
        let (_, after_name) = stat.rsplit_once(") ").context("malformed stat")?;
        let user_and_system = after_name.split(' ').skip(11).take(2);
        let ticks: u64 = user_and_system.map(str::parse::<u64>).sum::<Result<_, _>>()?;
        let cpu_seconds = ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
        Ok(Usage { cpu_seconds, peak_bytes })
    }

    fn peak_resident_bytes(&self) -> Result<Option<u64>> {
        let status = self.proc_file("status")?;
        let Some(line) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) else {
            return Ok(None);
        };
        let kibibytes: u64 = line.trim_end_matches("kB").trim().parse()?;
        Ok(Some(kibibytes * 1024))
    }

    fn proc_file(&self, name: &str) -> io::Result<String> {
        fs::read_to_string(format!("/proc/{}/{name}", self.pid.as_raw_nonzero()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Outcome {
    /// Fails unless the program exited with this code.
    pub fn exited(self, code: i32) -> Result<Self> {
        ensure!(
            self.status.code() == Some(code),
            "expected exit code {code}, got {}:\n{}\n{}",
            self.status,
            last_lines(&self.stdout, 20),
            last_lines(&self.stderr, 20)
        );
        Ok(self)
    }

    /// Fails unless the output holds every phrase, in any case.
    pub fn says(self, phrases: &[&str]) -> Result<Self> {
        let output = format!("{}{}", self.stdout, self.stderr);
        for phrase in phrases {
            ensure!(
                output.to_lowercase().contains(&phrase.to_lowercase()),
                "the output does not say {phrase:?}:\n{output}"
            );
        }
        Ok(self)
    }
}

pub fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
