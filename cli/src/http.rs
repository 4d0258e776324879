//! The HTTP port: probes, metrics, the status and its page. Nothing here changes the worker.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{
    ALLOW, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, HeaderValue, X_CONTENT_TYPE_OPTIONS,
};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use sluicebox_graphs::Monitor;
use sluicebox_graphs::report::Status;
use tokio::net::TcpListener;

use crate::recent::Recent;
use crate::{Failure, audience, metrics};

pub(crate) const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9464));

/// The page loads only its own files, and the browser refuses to let it turn a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", SCRIPT, include_str!("page/page.js")),
    ("/graph.js", SCRIPT, include_str!("page/graph.js")),
    ("/text.js", SCRIPT, include_str!("page/text.js")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

#[derive(Clone)]
struct Port {
    monitor: Monitor,
    recent: Recent,
    /// Whether other machines see names too.
    is_public: bool,
}

/// Starts answering in the background. Only an address that the user `chose` has to be free, so
/// that several workers can share a machine and a file.
pub(crate) async fn serve(
    chosen: Option<SocketAddr>,
    is_public: bool,
    monitor: Monitor,
    recent: Recent,
) -> Result<(), Failure> {
    let address = chosen.unwrap_or(DEFAULT_ADDRESS);
    match TcpListener::bind(address).await {
        Ok(listener) => {
            let page = format!("http://{}/", listener.local_addr().unwrap_or(address));
            tracing::info!(page, "serving the status, metrics and health probes");
            tokio::spawn(accept(listener, Port { monitor, recent, is_public }));
        }
        Err(error) if chosen.is_none() => {
            tracing::warn!(%address, %error, "no status, metrics or health probes; set `http` to a free port")
        }
        Err(error) => {
            return Err(Failure::Configuration(format!(
                "cannot listen on {address}: {error}; change `http`"
            )));
        }
    }
    Ok(())
}

async fn accept(listener: TcpListener, port: Port) {
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // Most likely out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let port = port.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let (port, (head, _)) = (port.clone(), request.into_parts());
            let shows_names = port.is_public || audience::is_local(peer.ip(), head.headers.get(HOST));
            async move { Ok::<_, Infallible>(port.respond(&head.method, head.uri.path(), shows_names).await) }
        });
        tokio::spawn(
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
        );
    }
}

impl Port {
    async fn respond(&self, method: &Method, path: &str, shows_names: bool) -> Response<String> {
        let text = |status, text: &str| reply(status, TEXT, format!("{text}\n"));
        match path {
            _ if method != Method::GET && method != Method::HEAD => {
                text(StatusCode::METHOD_NOT_ALLOWED, "this port is read-only")
            }
            "/healthz" => text(StatusCode::OK, "alive"),
            "/readyz" => match &self.monitor.problems()[..] {
                [] => text(StatusCode::OK, "ready"),
                _ if !shows_names => text(StatusCode::SERVICE_UNAVAILABLE, &audience::not_ready()),
                problems => text(StatusCode::SERVICE_UNAVAILABLE, &problems.join("\n")),
            },
            "/metrics" => {
                reply(StatusCode::OK, metrics::FORMAT, metrics::text(&self.monitor.figures().await))
            }
            "/status" => {
                let status = self.monitor.status().await;
                let mut status = Status { errors: self.recent.all(), ..status };
                if !shows_names {
                    audience::withhold_names(&mut status);
                }
                match serde_json::to_string(&status) {
                    Ok(json) => reply(StatusCode::OK, "application/json", json + "\n"),
                    Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()),
                }
            }
            _ => match FILES.iter().find(|(name, ..)| *name == path) {
                Some(&(_, kind, body)) => reply(StatusCode::OK, kind, body.into()),
                None => text(StatusCode::NOT_FOUND, "try /, /status, /metrics, /healthz or /readyz"),
            },
        }
    }
}

fn reply(status: StatusCode, kind: &'static str, body: String) -> Response<String> {
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
        (ALLOW, "GET, HEAD"),
    ];
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
