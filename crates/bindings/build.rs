//! Records which commit and compiler made this build, for results to cite.

use std::process::Command;

fn main() {
    let rustc = std::env::var("RUSTC").unwrap_or_else(|_| "rustc".into());
    let commit = output("git", &["rev-parse", "HEAD"]);
    println!("cargo::rustc-env=SEALSIM_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
    println!(
        "cargo::rustc-env=SEALSIM_RUSTC={}",
        output(&rustc, &["--version"]).unwrap_or_default()
    );
    let log = output("git", &["rev-parse", "--git-path", "logs/HEAD"]);
    println!("cargo::rerun-if-changed={}", log.as_deref().unwrap_or("build.rs"));
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
