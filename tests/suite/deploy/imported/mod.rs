//! Projects of other tools, from their own files to a reply.

mod aws;
mod func;
mod func_adoption;
mod openfaas;

use funcboard_api::Reply;
use funcboard_tests::gateway::Home;

fn write_all(home: &Home, files: &[(&str, &str)]) {
    for (path, text) in files {
        home.write(path, text);
    }
}

fn header<'a>(reply: &'a Reply, wanted: &str) -> Option<&'a str> {
    reply
        .headers
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value.as_str())
}

fn write_func_yaml(home: &Home, name: &str, runtime: &str, more_keys: &str) {
    home.write(
        &format!("{name}/func.yaml"),
        format!("specVersion: 0.36.0\nname: {name}\nruntime: {runtime}\n{more_keys}"),
    );
}
