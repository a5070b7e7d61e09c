//! The command-line plumbing that the examples share.

use std::fmt::Display;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;
use kernweave::Device;
use serde::Serialize;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct Options {
    /// `host`, `cuda`, `cuda:N`, `level-zero`, `level-zero:N` or `sim`
    /// [default: $KERNWEAVE_DEVICE, else a GPU, else the host]
    #[arg(long)]
    device: Option<String>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

impl Options {
    pub fn open_device(&self) -> kernweave::Result<Device> {
        self.device.as_deref().map_or_else(Device::best, Device::open)
    }

    /// Prints the result, which is all that goes to standard output.
    pub fn print(&self, report: &(impl Display + Serialize)) -> Result<()> {
        let text = if self.json { serde_json::to_string(report)? } else { report.to_string() };
        match writeln!(io::stdout(), "{text}") {
            // A reader such as `head` has seen all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot print the result"),
        }
    }
}

/// Runs an example with the logging that `RUST_LOG` asks for, and reports its error.
pub fn run(example: impl FnOnce() -> Result<()>) -> ExitCode {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_default_env())
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    match example() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

/// As `eprintln!`, but a closed pipe is no reason to panic.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Reads a text file, which may be gzipped and may start with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
    let mut bytes = std::fs::read(path)?;
    if bytes.starts_with(&GZIP_MAGIC) {
        let packed = std::mem::take(&mut bytes);
        MultiGzDecoder::new(&*packed).read_to_end(&mut bytes).context("damaged gzip data")?;
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
