//! Replies that a function sends in parts. The wrappers are called directly.

use funcboard_tests::{
    eventually, http_client,
    process::{Daemon, free_port},
};

use crate::deploy::{home_with_runtimes, wrappers::command::wrapper};

#[tokio::test]
async fn a_streamed_reply_arrives_before_it_ends() {
    let home = home_with_runtimes();
    let node = "export default { fetch: () => new Response(new ReadableStream({ start: (it) => it.enqueue(Buffer.from('first')) })) }";
    let python = "import asyncio\nasync def app(scope, receive, send):\n    assert scope['type'] == 'http'\n    \
        await send({'type': 'http.response.start', 'status': 200})\n    \
        await send({'type': 'http.response.body', 'body': b'first', 'more_body': True})\n    await asyncio.sleep(600)\n";
    home.write("index.mjs", node);
    home.write("function.py", python);
    for (language, handler) in [("node", "index.mjs"), ("python", "function.app")] {
        let daemon = Daemon::prepare();
        let port = free_port();
        let mut command = home.command("env");
        command.args(wrapper(language)).env("PORT", port.to_string());
        daemon.start(command.env("FUNCBOARD_HOST", "127.0.0.1").env("HANDLER", handler));

        let client = http_client().build().unwrap();
        let url = format!("http://127.0.0.1:{port}");
        let mut reply =
            eventually(async || client.get(&url).send().await.map_err(|_| daemon.read("stderr")))
                .await;
        assert_eq!(reply.chunk().await.unwrap().unwrap(), "first", "{language}");
    }
}
