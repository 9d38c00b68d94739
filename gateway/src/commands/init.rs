//! `funcboard init`

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Args;
use funcboard_manifest::service_name;

use crate::terminal::{output, remark};

const FILES: [(&str, &str); 4] = [
    ("serverless.yml", include_str!("../../../examples/starter/serverless.yml")),
    ("functions/hello/index.js", include_str!("../../../examples/starter/functions/hello/index.js")),
    (".gitlab-ci.yml", include_str!("../../../examples/starter/.gitlab-ci.yml")),
    ("funcboard.toml", include_str!("../../../examples/starter/funcboard.toml")),
];

/// Write a starter repository: a function, serverless.yml and a GitLab pipeline
#[derive(Args)]
#[command(after_help = "Example:\n  funcboard init shop && funcboard --local shop")]
pub struct Init {
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

/// It overwrites nothing.
pub fn run(Init { folder }: &Init) -> Result<ExitCode> {
    let existing =
        ["serverless.yml", "serverless.yaml"].map(|name| folder.join(name)).into_iter().find(|file| file.exists());
    ensure!(existing.is_none(), "{} already exists; choose another folder", existing.unwrap_or_default().display());
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let service = service_name(folder);
    for (name, text) in FILES {
        let file = folder.join(name);
        if file.exists() {
            remark(&format!("{} already exists, and is left as it is.", file.display()));
            continue;
        }
        let text = text.replace("starter-", &format!("{service}-"));
        let text = text.replace("service: starter", &format!("service: {service}"));
        let written = file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&file, text));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        output(format!("{}\n", file.strip_prefix(".").unwrap_or(&file).display()).as_bytes())?;
    }
    remark(&format!(
        "Run it with: funcboard --local {}",
        funcboard_knative::invocation::shell_quote(&folder.to_string_lossy())
    ));
    Ok(ExitCode::SUCCESS)
}
