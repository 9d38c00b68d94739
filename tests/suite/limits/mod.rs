//! What slow callers, slow functions and a stop can and cannot do to the gateway.

mod slow_callers;
mod webhooks;

use tokio::{io::AsyncReadExt, net::TcpStream};

/// Reads as many bytes as `HTTP/1.1 200` has.
async fn read_start(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    String::from_utf8_lossy(&line).into_owned()
}
