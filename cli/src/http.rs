//! The HTTP port: `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use sluicebox_graphs::Readiness;
use tokio::net::TcpListener;

use crate::Failure;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 9464));

/// Starts answering in the background. Only an address that the user `chose` has to be free, so
/// that several workers can share a machine and a file.
pub(crate) async fn serve(chosen: Option<SocketAddr>, readiness: Readiness) -> Result<(), Failure> {
    let address = chosen.unwrap_or(DEFAULT_ADDRESS);
    match TcpListener::bind(address).await {
        Ok(listener) => {
            tracing::info!(address = %listener.local_addr().unwrap_or(address), "answering health probes");
            tokio::spawn(accept(listener, readiness));
        }
        Err(error) if chosen.is_none() => {
            tracing::warn!(%address, %error, "no health probes; set `http` to a free port")
        }
        Err(error) => {
            return Err(Failure::Configuration(format!(
                "cannot listen on {address}: {error}; change `http`"
            )));
        }
    }
    Ok(())
}

async fn accept(listener: TcpListener, readiness: Readiness) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Most likely out of file descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let readiness = readiness.clone();
        let service =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(respond(&request, &readiness))));
        tokio::spawn(
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), service),
        );
    }
}

fn respond<Body>(request: &Request<Body>, readiness: &Readiness) -> Response<String> {
    let (status, text) = match (request.uri().path(), readiness.problems()) {
        ("/healthz", _) => (StatusCode::OK, "alive".to_owned()),
        ("/readyz", problems) if problems.is_empty() => (StatusCode::OK, "ready".to_owned()),
        ("/readyz", problems) => (StatusCode::SERVICE_UNAVAILABLE, problems.join("\n")),
        _ => (StatusCode::NOT_FOUND, "try /healthz or /readyz".to_owned()),
    };
    let mut response = Response::new(text + "\n");
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
