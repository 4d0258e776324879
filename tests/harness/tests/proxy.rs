//! The fault proxies break connections in the way they say: the fault tests rest on that.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use sluicebox_harness::proxy::{Fault, HttpProxy, Rule, TcpProxy};
use sluicebox_harness::server::Server;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const BODY_SIZE: usize = 50_000;

fn origin() -> Server {
    Server::start(|mut stream| async move {
        let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {BODY_SIZE}\r\n\r\n");
        let _ = stream.read(&mut [0; 4096]).await;
        let _ = stream.write_all((head + &"~".repeat(BODY_SIZE)).as_bytes()).await;
    })
}

/// How many bytes of the body arrive, and how the connection ends.
fn download(address: &str) -> (usize, Option<ErrorKind>) {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
    stream.write_all(b"GET /bucket/key HTTP/1.1\r\nconnection: close\r\n\r\n").unwrap();
    let mut reply = Vec::new();
    let error = stream.read_to_end(&mut reply).err().map(|error| error.kind());
    (reply.iter().filter(|byte| **byte == b'~').count(), error)
}

#[test]
fn each_http_fault_strikes_at_its_byte_and_only_as_often_as_asked() {
    let origin = origin();
    let proxy = HttpProxy::start(&origin.url());
    let address = proxy.url().replace("http://", "");
    let reset = Some(ErrorKind::ConnectionReset);
    for (fault, outcome) in [
        (Fault::RateCap(500_000), (BODY_SIZE, None)),
        (Fault::Reset, (0, reset)),
        (Fault::LoseReply, (0, reset)),
        (Fault::ResetAfter(30_000), (30_000, reset)),
        (Fault::CutAfter(30_000), (30_000, None)),
        (Fault::SilentAfter(30_000), (30_000, Some(ErrorKind::WouldBlock))),
        (Fault::s3_error(503, "SlowDown"), (0, None)),
    ] {
        let rule = proxy.add(Rule::new(fault.clone()).when(|it| it.is_get_of("key")).times(1));
        assert_eq!(download(&address), outcome, "{fault:?}");
        assert_eq!(download(&address), (BODY_SIZE, None), "after {fault:?}");
        assert_eq!(rule.hits(), 1);
    }
}

#[test]
fn a_tcp_link_stalls_cuts_and_recovers() {
    let origin = origin();
    let proxy = TcpProxy::start(&origin.address.to_string());
    let address = proxy.address().to_string();
    proxy.stall();
    assert_eq!(download(&address), (0, Some(ErrorKind::WouldBlock)));
    proxy.cut();
    assert_eq!(download(&address).0, 0);
    proxy.restore();
    assert_eq!(download(&address).0, BODY_SIZE);
}
