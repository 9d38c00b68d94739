//! The network between two of the test's own servers, which can be cut, or can silently die.

use std::net::SocketAddr;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Connected,
    Cut,
    Stalled,
}

pub struct Wire {
    pub address: SocketAddr,
    state: watch::Sender<State>,
}

impl Wire {
    /// Forwards each connection to the port of this URL, on loopback.
    pub async fn to(url: &str) -> Self {
        let port = url::Url::parse(url).unwrap().port().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let wire = Self {
            address: listener.local_addr().unwrap(),
            state: watch::Sender::new(State::Connected),
        };
        let state = wire.state.subscribe();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, port, state.clone()));
            }
        });
        wire
    }

    /// Resets every connection, and each new one.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Every connection stays open and never carries another byte, even after [`Self::mend`].
    pub fn stall(&self) {
        self.state.send_replace(State::Stalled);
    }

    pub fn mend(&self) {
        self.state.send_replace(State::Connected);
    }
}

async fn forward(
    mut client: TcpStream,
    port: u16,
    mut state: watch::Receiver<State>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let fault = tokio::select! {
        biased;
        changed = state.wait_for(|state| *state != State::Connected) => match changed {
            Ok(state) => *state,
            // The `Wire` has been dropped.
            Err(_) => State::Cut,
        },
        copied = copy_bidirectional(&mut client, &mut server) => return copied.map(drop),
    };
    if fault == State::Stalled {
        std::future::pending::<()>().await;
    }
    // With no linger, closing the connection resets it.
    client.set_zero_linger()
}
