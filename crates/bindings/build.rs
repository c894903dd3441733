//! Records what made this build: the commit and the compiler for results to cite, and a digest of
//! the sources, by which stored results are told from those of another model.

use std::path::{Path, PathBuf};
use std::process::Command;
use xxhash_rust::xxh3::Xxh3;

fn main() -> std::io::Result<()> {
    let rustc = std::env::var("RUSTC").unwrap_or_else(|_| "rustc".into());
    let commit = output("git", &["rev-parse", "HEAD"]);
    println!("cargo::rustc-env=SEALSIM_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
    println!(
        "cargo::rustc-env=SEALSIM_RUSTC={}",
        output(&rustc, &["--version"]).unwrap_or_default()
    );
    if let Some(log) = output("git", &["rev-parse", "--git-path", "logs/HEAD"]) {
        println!("cargo::rerun-if-changed={log}");
    }
    let mut sources = Xxh3::new();
    for root in ["..", "../../Cargo.toml", "../../Cargo.lock"] {
        println!("cargo::rerun-if-changed={root}");
        digest(root.as_ref(), &mut sources)?;
    }
    println!("cargo::rustc-env=SEALSIM_BUILD={:032x}", sources.digest128());
    Ok(())
}

fn digest(path: &Path, total: &mut Xxh3) -> std::io::Result<()> {
    if path.is_dir() {
        let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<std::io::Result<Vec<PathBuf>>>()?;
        paths.sort();
        // An editor's lock file may be a link that leads nowhere.
        return paths.iter().filter(|path| path.exists()).try_for_each(|path| digest(path, total));
    }
    total.update(path.as_os_str().as_encoded_bytes());
    total.update(&std::fs::read(path)?);
    Ok(())
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
