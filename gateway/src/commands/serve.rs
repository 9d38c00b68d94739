//! `funcboard serve`. This is the only place that knows whether a cluster is local.

use std::{net::SocketAddr, process::ExitCode};

use anyhow::{Context, Result, ensure};
use funcboard_api::{Range, Session};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::local::Local;
use crate::{
    cli::{Selection, Serve},
    project::{
        Project,
        workspace::{Workspace, no_repository},
    },
    server::{self, Gateway},
    terminal::{output, remark},
    token::{Token, state_folder, write_private},
};

const DEFAULT_PORT: u16 = 7878;

pub async fn run(options: Serve, selection: &Selection) -> Result<ExitCode> {
    let names_cluster = selection.kubeconfig.is_some() || !selection.contexts.is_empty() || selection.config.is_some();
    ensure!(
        !(options.local.is_some() && names_cluster),
        "--local uses no cluster, so it cannot go with --kubeconfig, --context or --config; leave one out"
    );
    let project = if options.local.is_some() { None } else { Project::find(selection)? };
    let token = Token::load()?;
    let listener = listen(options.listen).await?;
    let mut terminate = signal(SignalKind::terminate())?;

    let (project, session, repository, _running) = match project {
        Some(project) => {
            let repository = match funcboard_manifest::find(&std::env::current_dir()?) {
                Some(folder) => Workspace::open(folder, None).await,
                None => no_repository(),
            };
            (project, Session::default(), repository, None)
        }
        None => {
            let Local { project, banner, repository, cluster } =
                Local::start(options.local.flatten().as_deref()).await?;
            (
                project,
                Session { banner: Some(banner), default_range: Range::FiveMinutes, ..Session::default() },
                repository,
                Some(cluster),
            )
        }
    };
    let base_path = options.base_path.unwrap_or_default();
    let own_address = format!("http://{}{base_path}", listener.local_addr()?);
    let dev_origin = options.dev_origin.map(|url| url.origin().ascii_serialization());
    let link = token.link(dev_origin.as_ref().unwrap_or(&own_address));
    session.banner.as_deref().into_iter().for_each(remark);
    remark(&format!("Funcboard is serving {}. Open this link; Ctrl+C stops it.", project.name));
    output(format!("{link}\n").as_bytes())?;
    if !options.no_open && has_desktop() {
        open_in_browser(&link).unwrap_or_else(|error| remark(&format!("No browser could be opened: {error:#}")));
    }

    let session = Session {
        project: project.name,
        environments: project.environments.iter().map(|cluster| cluster.name().to_owned()).collect(),
        read_only: options.read_only,
        ..session
    };
    let gateway = Gateway::new(
        session,
        project.environments,
        repository,
        token,
        server::Site { own_address, base_path, dev_origin },
    );
    tokio::select! {
        stopped = server::serve(listener, gateway) => stopped?,
        interrupted = tokio::signal::ctrl_c() => interrupted?,
        _ = terminate.recv() => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn listen(address: Option<SocketAddr>) -> Result<TcpListener> {
    let Some(address) = address else {
        return match TcpListener::bind(("127.0.0.1", DEFAULT_PORT)).await {
            Ok(listener) => Ok(listener),
            Err(_) => TcpListener::bind(("127.0.0.1", 0)).await.context("cannot listen on 127.0.0.1"),
        };
    };
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another port with --listen"))
}

/// Without one, an opener would start a text browser in this terminal.
fn has_desktop() -> bool {
    cfg!(target_os = "macos")
        || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME"]
            .iter()
            .any(|name| std::env::var_os(name).is_some())
}

/// Through a private file, since every user of the machine can read a command's arguments.
fn open_in_browser(link: &str) -> Result<()> {
    let file = state_folder()?.join("open.html");
    let page = format!(
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={link}"><a href="{link}">Open Funcboard</a>"#
    );
    write_private(&file, &page)?;
    Ok(open::that_detached(file)?)
}
