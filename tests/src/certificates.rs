//! A certificate authority of the tests' own.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::process::run;

pub struct Authority {
    folder: PathBuf,
}

impl Authority {
    pub fn create(folder: &Path) -> Self {
        let authority = Self { folder: folder.to_owned() };
        authority.make_certificate("ca", "/CN=Test authority", &[]);
        authority
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.join("ca.crt")
    }

    /// Returns the certificate and key of a client or server with this common name, valid for these
    /// alternative names.
    pub fn issue(&self, name: &str, alternatives: &str) -> (PathBuf, PathBuf) {
        let names = format!("subjectAltName={alternatives}");
        let signing_flags = [
            "-CA",
            "ca.crt",
            "-CAkey",
            "ca.key",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-addext",
            &names,
        ];
        self.make_certificate(name, &format!("/CN={name}"), &signing_flags)
    }

    /// With no signing flags, the certificate signs itself.
    fn make_certificate(
        &self,
        name: &str,
        subject: &str,
        signing_flags: &[&str],
    ) -> (PathBuf, PathBuf) {
        let certificate = self.folder.join(format!("{name}.crt"));
        let key = self.folder.join(format!("{name}.key"));
        let flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let mut openssl = Command::new("openssl");
        openssl.current_dir(&self.folder).args(flags.split(' '));
        openssl.args(["-subj", subject]).args(signing_flags);
        openssl.arg("-out").arg(&certificate).arg("-keyout").arg(&key);
        run(&mut openssl);
        (certificate, key)
    }
}
