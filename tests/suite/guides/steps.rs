//! Reads a guide's code blocks as steps. Every block must be a step, so that none goes untested.

pub enum Step {
    /// A block that follows a paragraph which ends in a path and a colon.
    Save { path: String, contents: String },
    /// An `sh` block, which has the command that starts the local cluster.
    StartLocalCluster { command: String },
    /// A `$` line of a `console` block, and the lines under it.
    Run { command: String, output: String },
    /// A `text` block, which has the next lines that the local cluster prints.
    Watch { output: String },
}

pub fn steps_of(markdown: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut rest = markdown;
    while let Some((prose, fenced)) = rest.split_once("\n```") {
        let (language, fenced) = fenced.split_once('\n').unwrap();
        let (block, after) = fenced.split_once("```\n").expect("a block is not closed");
        match language {
            "sh" => steps.push(Step::StartLocalCluster { command: block.trim().to_owned() }),
            "console" => steps.extend(commands_of(block)),
            "text" => steps.push(Step::Watch { output: block.to_owned() }),
            _ => steps.push(Step::Save { path: path_at_end_of(prose), contents: block.to_owned() }),
        }
        rest = after;
    }
    steps
}

fn commands_of(block: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in block.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step::Run { command: command.to_owned(), output: String::new() });
        } else if let Some(Step::Run { output, .. }) = steps.last_mut() {
            output.push_str(line);
            output.push('\n');
        } else {
            panic!("a console block must begin with a command:\n{block}");
        }
    }
    steps
}

fn path_at_end_of(prose: &str) -> String {
    let Some(prose) = prose.trim_end().strip_suffix("`:") else {
        panic!("this text must end with the path of the file that follows it:\n{prose}");
    };
    prose.rsplit('`').next().unwrap().to_owned()
}
