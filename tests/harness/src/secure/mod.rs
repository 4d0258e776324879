//! A broker with a listener for each way to sign in, and an authorizer.

mod certificates;

use std::fs;
use std::sync::{Arc, Weak};

pub use certificates::{Certificates, KEY_PASSWORD};
use parking_lot::Mutex;
use xtask::kafka::{Extras, Node, ProxiedListener, SHORT_LIVED, class_path};
use xtask::process::{run, wait_for_port};
use xtask::tools;

use crate::{Kafka, Process, Scratch, free_port};

/// Every user's password. `admin` may do anything; any other may do only what an ACL allows.
pub const PASSWORD: &str = "p4ss-w0rd-of-the-tests";
/// The secret that signs a valid IAM token. Its access key is `EXPIRES` and a time in seconds.
pub const IAM_SECRET: &str = "secret-of-the-role";

const JAVA_SOURCES: [(&str, &str); 2] = [
    ("MskValidator.java", include_str!("MskValidator.java")),
    ("AddAcls.java", include_str!("AddAcls.java")),
];

/// One of the broker's listeners.
#[derive(Clone, Copy, Debug)]
pub enum Listener {
    /// TLS alone.
    Tls,
    /// TLS, with a client certificate.
    Mtls,
    /// TLS, with PLAIN or either SCRAM.
    Sasl,
    /// PLAIN without TLS.
    Clear,
    /// TLS, with tokens that are checked as MSK checks them. A session ends when its token expires.
    Iam,
}

/// In the order of [`Listener`].
const LISTENERS: [(&str, &str); 5] =
    [("TLS", "SSL"), ("MTLS", "SSL"), ("SASL", "SASL_SSL"), ("CLEAR", "SASL_PLAINTEXT"), ("IAM", "SASL_SSL")];

/// A real Kafka broker that is killed on drop.
pub struct SecureBroker {
    /// Its plain listener, on which anything is allowed.
    pub kafka: Kafka,
    /// Its own and its clients'.
    pub certificates: Certificates,
    ports: [u16; 5],
    // Dropped in this order: the process ends before its folder goes.
    _process: Process,
    dir: Scratch,
}

impl SecureBroker {
    /// The broker that another test holds, or else a new one, which takes some seconds.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<SecureBroker>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let broker = shared.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *shared = Arc::downgrade(&broker);
        broker
    }

    fn start() -> Self {
        let (dir, certificates) = (Scratch::new("broker"), Certificates::new());
        let classes = class_path(dir.path()).expect("find Kafka");
        let mut javac = tools::command("javac");
        javac.args(SHORT_LIVED.iter().map(|option| format!("-J{option}"))).args([
            "-proc:none",
            "-cp",
            &classes,
        ]);
        for (name, source) in JAVA_SOURCES {
            fs::write(dir.path().join(name), source).expect("write a source file");
            javac.arg(dir.path().join(name));
        }
        run(&mut javac).expect("compile the broker's plug-ins");

        let [port, ports @ ..] = [(); 6].map(|()| free_port().expect("find a port"));
        let node =
            Node::format_with(dir.path(), port, &extras(ports, &certificates)).expect("format a broker");
        let mut command = node.command(&[SHORT_LIVED, &["-cp", &classes]].concat()).expect("find Kafka");
        let log = dir.path().join("log");
        let mut process = Process::spawn(&mut command, &log);
        for port in [port].into_iter().chain(ports) {
            wait_for_port(process.child(), port, &log).expect("start a broker");
        }
        Self { kafka: Kafka::new(&format!("127.0.0.1:{port}")), certificates, ports, _process: process, dir }
    }

    /// A listener's `host:port`.
    pub fn address(&self, listener: Listener) -> String {
        format!("127.0.0.1:{}", self.ports[listener as usize])
    }

    /// Carries out lines that call `kafka-acls.sh --add`.
    pub fn add_acls(&self, commands: &str) {
        let mut java = tools::command("java");
        java.args(SHORT_LIVED).arg("-cp").arg(class_path(self.dir.path()).expect("find Kafka"));
        run(java.args(["AddAcls", &self.kafka.brokers]).args(commands.lines())).expect("add ACLs");
    }
}

fn extras(ports: [u16; 5], certificates: &Certificates) -> Extras {
    let listeners = LISTENERS.into_iter().zip(ports);
    let listeners = listeners
        .map(|((name, protocol), port)| (name, protocol, ProxiedListener { port, advertised_port: port }));
    let users = ["admin", "least", "least-once", "least-polling", "stranger"]
        .map(|name| format!("user_{name}=\"{PASSWORD}\""));
    let module = |name| format!("org.apache.kafka.common.security.{name}LoginModule required");
    let (plain, scram) = (format!("{} {};", module("plain.Plain"), users.join(" ")), module("scram.Scram"));
    let (bearer, keys, authority) =
        (module("oauthbearer.OAuthBearer"), certificates.path("broker.both"), certificates.path("ca.pem"));
    let properties = format!(
        "ssl.keystore.type=PEM
ssl.keystore.location={keys}
ssl.truststore.type=PEM
ssl.truststore.location={authority}
listener.name.mtls.ssl.client.auth=required
listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl.plain.sasl.jaas.config={plain}
listener.name.sasl.scram-sha-256.sasl.jaas.config={scram};
listener.name.sasl.scram-sha-512.sasl.jaas.config={scram};
listener.name.clear.sasl.enabled.mechanisms=PLAIN
listener.name.clear.plain.sasl.jaas.config={plain}
listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.iam.oauthbearer.sasl.jaas.config={bearer} unsecuredLoginStringClaim_sub=\"broker\" secret=\"{IAM_SECRET}\";
listener.name.iam.oauthbearer.sasl.server.callback.handler.class=MskValidator
listener.name.iam.oauthbearer.connections.max.reauth.ms=3600000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin;User:admin-256;User:CN=client
num.network.threads=1
"
    );
    // Each user has one hash only, so that a client which uses the other is refused.
    let scram_users = [("512", "admin"), ("256", "admin-256")];
    let scram_users = scram_users.map(|(bits, name)| {
        ["--add-scram".into(), format!("SCRAM-SHA-{bits}=[name={name},password={PASSWORD}]")]
    });
    Extras { listeners: listeners.collect(), properties, format_arguments: scram_users.concat() }
}
