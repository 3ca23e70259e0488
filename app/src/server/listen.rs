//! Serves HTTP with a timeout on headers, which `axum::serve` lacks, and stops without cutting an answer off.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;

/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

pub async fn serve_until(listener: TcpListener, routes: Router, stop: impl Future<Output = ()>) {
    let (connections, mut http) = (GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    let mut stop = std::pin::pin!(stop);
    loop {
        let stream = tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => stream,
                // Out of file descriptors, most likely. Trying again at once would spin.
                Err(error) => {
                    tracing::warn!(%error, "could not accept a connection");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                    continue;
                }
            },
            () = &mut stop => break,
        };
        // Only speed depends on it.
        let _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(routes.clone());
        // A client that breaks off is its own affair.
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
    drop(listener);
    let _ = tokio::time::timeout(TIME_TO_FINISH, connections.shutdown()).await;
}
