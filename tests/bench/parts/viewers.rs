//! Two hundred viewers of one list. They are sockets that speak the app's protocol, since no
//! machine holds 200 tabs.

use std::time::Duration;

use funcboard_api::{ClientMessage, Topic};
use funcboard_tests::{equals, eventually, gateway::Gateway};
use futures_util::{SinkExt, StreamExt, future::join_all};
use tokio::task::JoinSet;
use tokio_tungstenite::{connect_async, tungstenite::Message};

use crate::{
    RUNS,
    churn::Churn,
    figures::{Figures, Measure, median},
    fleet::Fleet,
    usage::peak,
};

pub const WATCHES_OF_ONE: Measure = median("Watches, with one viewer", "");
pub const WATCHES_OF_MANY: Measure = median("Watches, with 200", "");
pub const MEMORY_OF_ONE: Measure = median("The gateway's peak memory, with one viewer", "MB");
pub const MEMORY_OF_MANY: Measure = median("The gateway's peak memory, with 200", "MB");

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    // The watches of an earlier part's gateway take a moment to close.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let other_watches = fleet.watches().await;
    for _ in 0..RUNS {
        eventually(async || equals(fleet.watches().await, other_watches)).await;
        let gateway = fleet.serve().await;
        let mut readers = JoinSet::new();
        for (arriving, watches, memory) in
            [(1, WATCHES_OF_ONE, MEMORY_OF_ONE), (199, WATCHES_OF_MANY, MEMORY_OF_MANY)]
        {
            readers.extend(join_all((0..arriving).map(|_| view(&gateway))).await);
            let churn = Churn::of_list(fleet);
            tokio::time::sleep(Duration::from_secs(1)).await;
            churn.stop(figures).await;
            assert!(readers.try_join_next().is_none(), "a viewer was dropped");
            figures.record(watches, fleet.watches().await - other_watches);
            figures.record(memory, peak(gateway.process_id()).unwrap());
        }
        figures.end_run();
    }
}

/// Waits for the whole list, and returns a future that reads on until the socket closes.
async fn view(gateway: &Gateway) -> impl Future<Output = usize> + use<> {
    let (mut socket, _) = connect_async(gateway.stream_address()).await.unwrap();
    for message in [
        ClientMessage::Hello { token: gateway.token.clone() },
        ClientMessage::Subscribe { id: 1, topic: Topic::List },
    ] {
        socket.send(Message::text(serde_json::to_string(&message).unwrap())).await.unwrap();
    }
    // The state comes first in a message. Parsing a gigabyte here would only slow the readers.
    let is_live = |text: &str| text.get(..200).unwrap_or(text).contains(r#""state":"live""#);
    loop {
        let message = socket.next().await.unwrap().unwrap();
        if is_live(message.to_text().unwrap()) {
            break;
        }
    }
    socket.take_while(|message| std::future::ready(message.is_ok())).count()
}
