//! The release archive.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{
    licences,
    shell::{cargo, root, run, target_folder},
};

pub fn release() -> Result<PathBuf> {
    licences::check()?;
    run(&mut cargo(&["build", "--locked", "--release", "--package", "funcboard"]))?;
    pack("release", &target_folder().join("dist"))
}

/// Packs the binary of a profile that has been built. Gives the archive, which has its `.sha256`
/// beside it.
pub fn pack(profile: &str, folder: &Path) -> Result<PathBuf> {
    let name = format!(
        "funcboard-{}-{}-{}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::ARCH,
        std::env::consts::OS
    );
    let contents = folder.join(&name);
    let archive = format!("{name}.tar.gz");
    let _ = fs::remove_dir_all(&contents);
    fs::create_dir_all(&contents)?;
    fs::copy(target_folder().join(profile).join("funcboard"), contents.join("funcboard"))?;
    fs::write(contents.join("THIRD-PARTY.txt"), licences::notices()?)?;
    run(Command::new("cp")
        .current_dir(root())
        .args(["-R", "README.md", "LICENSE", "docs", "deploy", "examples", "templates"])
        .arg(&contents))?;
    let compressor = if profile == "release" { "gzip -9" } else { "gzip -1" };
    let mut tar = Command::new("tar");
    tar.current_dir(folder).args(["--use-compress-program", compressor, "-cf", &archive, &name]);
    run(&mut tar)?;
    fs::remove_dir_all(contents)?;
    write_checksum(folder, &archive)?;
    Ok(folder.join(archive))
}

/// Writes `ARCHIVE.sha256` in the form that `sha256sum --check` reads.
fn write_checksum(folder: &Path, archive: &str) -> Result<()> {
    let digest = Command::new("openssl")
        .current_dir(folder)
        .args(["dgst", "-sha256", "-r", archive])
        .output()?;
    ensure!(digest.status.success(), "openssl could not hash {archive}");
    fs::write(folder.join(format!("{archive}.sha256")), digest.stdout)?;
    Ok(())
}
