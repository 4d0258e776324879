//! Two authorities and the certificates that they sign, made by `openssl`.

use std::fs;

use xtask::process::{log_to, run};
use xtask::tools;

use crate::Scratch;

/// The password of `client.locked`.
pub const KEY_PASSWORD: &str = "pa55word-of-the-key";

/// A folder with `NAME.pem` and `NAME.key` for `ca` and for `broker` and `client`, which it signs, and for
/// `other-ca` and `other-client`. The broker's certificate names 127.0.0.1 alone.
pub struct Certificates(Scratch);

impl Certificates {
    pub(super) fn new() -> Self {
        let this = Self(Scratch::new("certificates"));
        let new = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let leaf = |ca| format!("-CA {ca}.pem -CAkey {ca}.key -addext basicConstraints=CA:FALSE");
        for (name, signing) in [
            ("ca", String::new()),
            ("other-ca", String::new()),
            ("broker", leaf("ca") + " -addext subjectAltName=IP:127.0.0.1"),
            ("client", leaf("ca")),
            ("other-client", leaf("other-ca")),
        ] {
            this.openssl(&format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {signing}"));
        }
        this.openssl(&format!("pkcs8 -topk8 -in client.key -out client.locked -passout pass:{KEY_PASSWORD}"));
        fs::write(this.path("broker.both"), this.text("broker.key") + &this.text("broker.pem"))
            .expect("write");
        this
    }

    fn openssl(&self, arguments: &str) {
        let mut openssl = tools::command("openssl");
        openssl.current_dir(self.0.path()).args(arguments.split_whitespace());
        let ran = log_to(&mut openssl, self.path("log").as_ref()).and_then(run);
        ran.unwrap_or_else(|error| panic!("{error}: {}", self.text("log")));
    }

    /// Where one of the files is.
    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// What it holds.
    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).expect("read a certificate")
    }
}
