//! Starts a wrapper as a pod with no image of its own does. The benchmark uses this too.

use std::path::{Path, PathBuf};

fn from_xtask(name: &str) -> String {
    std::env::var(name).expect("run this with cargo xtask, which fetches the languages")
}

/// On this `PATH`, each language has the version of its image.
pub fn runtimes_path() -> String {
    from_xtask("FUNCBOARD_TEST_RUNTIMES_PATH")
}

/// Returns the path of a folder of packages that xtask has fetched.
pub fn tools(folder: &str) -> String {
    format!("{}/{folder}", from_xtask("FUNCBOARD_TEST_TOOLS"))
}

/// Returns the program and its arguments, with the modules of every style.
pub fn wrapper(language: &str) -> Vec<String> {
    let (interpreter, folders): (&[&str], &[&str]) = match language {
        "node" => (&["node", "-e"], &[""]),
        "python" => (&["python3", "-u", "-c"], &["", "funcboard_runtime"]),
        "ruby" => (&["ruby", "-e"], &[""]),
        _ => (&["sh", "-c"], &["", "wrapper"]),
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../runtimes").join(language);
    let entries = folders.iter().flat_map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let files = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let (inline, modules): (Vec<PathBuf>, _) =
        files.partition(|path| path.file_stem().unwrap() == "inline");

    let mut words: Vec<String> = interpreter.iter().map(|word| (*word).to_owned()).collect();
    words.push(std::fs::read_to_string(&inline[0]).unwrap());
    if language == "go" {
        // The shell takes the first word after its script as `$0`.
        words.push("go".into());
    }
    for module in modules {
        words.push(module.file_name().unwrap().to_str().unwrap().to_owned());
        words.push(std::fs::read_to_string(module).unwrap());
    }
    words
}
