//! Serves one HTTP connection, with timeouts so that a slow client cannot hold it open.

use std::{
    io::Write,
    pin::{Pin, pin},
    time::Duration,
};

use axum::Router;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpStream, sync::watch};
use tokio_io_timeout::TimeoutWriter;

/// The largest request line and headers, in bytes. It also bounds a connection's buffer.
const MAX_HEAD_LEN: usize = 16 << 10;

/// Serves requests until the client leaves or times out, or `stopping` changes. Each request
/// carries `peer` as an extension.
pub(crate) async fn serve(
    stream: TcpStream,
    peer: impl Clone + Send + Sync + 'static,
    routes: Router,
    client_time: Duration,
    mut stopping: watch::Receiver<()>,
) {
    // This fails only if the connection is already closed.
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(peer.clone());
        routes.call(request)
    });
    let stream = TokioIo::new(with_write_timeout(stream, client_time));
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(client_time)
            .max_buf_size(MAX_HEAD_LEN)
            .serve_connection(stream, service)
    );
    // Connection errors are not logged. The client causes them, so it could use them to fill the
    // log.
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// Sends 503 to a connection that is over a limit, and closes it. It makes one non-blocking write,
/// so it needs no task and never waits.
pub(crate) fn turn_away(stream: TcpStream) {
    const ANSWER: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\n\
        connection: close\r\ncontent-type: text/plain\r\ncontent-length: 21\r\n\r\n\
        too many connections\n";
    let _ = stream.into_std().and_then(|mut stream| stream.write(ANSWER));
}

/// Makes a write fail once the client has accepted no bytes for `timeout`. hyper has a timeout only
/// for reading a request's head.
fn with_write_timeout(stream: TcpStream, timeout: Duration) -> Pin<Box<TimeoutWriter<TcpStream>>> {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(timeout));
    Box::pin(stream)
}

#[cfg(test)]
mod tests {
    use std::{future::poll_fn, io};

    use tokio::{io::AsyncWrite, net::TcpListener};

    use super::*;

    #[tokio::test]
    async fn writing_to_a_client_that_does_not_read_times_out() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let stream = listener.accept().await.unwrap().0;
        let mut stream = with_write_timeout(stream, Duration::from_millis(50));
        let error = loop {
            let write = poll_fn(|context| stream.as_mut().poll_write(context, &[0; 1 << 16]));
            if let Err(error) = write.await {
                break error;
            }
        };
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
    }
}
