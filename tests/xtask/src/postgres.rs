//! A PostgreSQL server with a password and TLS.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;

use crate::process::{log_to, output, run};
use crate::{cache_dir, tools};

pub(crate) const NAME: &str = "postgres";
/// What its URL has before the address.
pub(crate) const SCHEME: &str = "postgres://postgres:sluicebox-test-secret@";
const PASSWORD: &str = "sluicebox-test-secret";
/// PostgreSQL refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65534;

static IS_ROOT: LazyLock<bool> =
    LazyLock::new(|| output(Command::new("id").arg("-u")).is_ok_and(|id| id.trim() == "0"));

/// Where it is installed and keeps its data: in the cache, unless its user could not get there.
pub(crate) fn home() -> PathBuf {
    let cache = cache_dir();
    let is_closed = |folder: &Path| folder.metadata().is_ok_and(|it| it.mode() & 1 == 0);
    let mut real_folders = cache.ancestors().filter_map(|folder| folder.canonicalize().ok());
    if *IS_ROOT && real_folders.any(|folder| folder.ancestors().any(is_closed)) {
        return Path::new("/var/cache/sluicebox-tests").join(cache.to_string_lossy().replace('/', "_"));
    }
    cache
}

/// Makes a database cluster in `dir`. Its certificate names 127.0.0.1 alone, and is signed by `data/ca.crt`.
pub(crate) fn prepare(dir: &Path, port: u16) -> Result<Command> {
    let programs = tools::programs_in(&home(), &["postgresql=18"])?;
    let (data, log) = (dir.join("data"), dir.join("log"));
    let command = |program: &str, folder: &Path| {
        let mut command = Command::new(programs.join(program));
        command.current_dir(folder);
        if *IS_ROOT {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    if *IS_ROOT {
        chown(dir, Some(NOBODY), Some(NOBODY))?;
    }
    fs::write(dir.join("password"), PASSWORD)?;
    let initdb = "-D data -U postgres --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
    run(log_to(command("initdb", dir).args(initdb.split(' ')), &log)?)?;
    let new = "req -x509 -days 365 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    let signed =
        "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, signing) in [("ca", ""), ("server", signed)] {
        let arguments = format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.crt {signing}");
        run(log_to(command("openssl", &data).args(arguments.split_whitespace()), &log)?)?;
    }
    let mut server = command("postgres", dir);
    server.arg("-D").arg(&data).args(["-p", &port.to_string(), "-h", "127.0.0.1", "-k", ""]);
    server.args(["--ssl=on", "--max_connections=200"]);
    Ok(server)
}
