//! The command line. Nothing about the cluster has a default.

use std::path::PathBuf;

pub const USAGE: &str = "\
usage: cargo xtask live --kubeconfig FILE --context NAME [OPTION]... [FILTER]...

  --registry PREFIX   where built images are pushed, such as registry.example.com/live
  --prometheus URL    as for funcboard, if it cannot find Prometheus itself
  --ingress URL       as for funcboard, if it cannot find the ingress itself
  --jobs N            how many journeys run side by side [default: 10]

It runs the journeys whose names contain any FILTER, or all of them, each in a namespace that it makes and removes.";

#[derive(Debug, PartialEq)]
pub struct Options {
    pub kubeconfig: PathBuf,
    pub context: String,
    pub registry: Option<String>,
    pub prometheus: Option<String>,
    pub ingress: Option<String>,
    pub jobs: usize,
    pub filters: Vec<String>,
}

impl Options {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let mut kubeconfig = None;
        let mut context = None;
        let mut registry = None;
        let mut prometheus = None;
        let mut ingress = None;
        let mut jobs = None;
        let mut filters = Vec::new();
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let option = match argument.as_str() {
                "--kubeconfig" => &mut kubeconfig,
                "--context" => &mut context,
                "--registry" => &mut registry,
                "--prometheus" => &mut prometheus,
                "--ingress" => &mut ingress,
                "--jobs" => &mut jobs,
                unknown if unknown.starts_with('-') => {
                    return Err(format!("there is no option {unknown}"));
                }
                filter => {
                    filters.push(filter.to_owned());
                    continue;
                }
            };
            // kubectl takes an empty context for the current one, and an unset shell variable gives
            // just that.
            match arguments.next() {
                Some(value) if !value.is_empty() && !value.starts_with('-') => {
                    *option = Some(value.clone())
                }
                _ => return Err(format!("{argument} needs a value")),
            }
        }
        let (Some(kubeconfig), Some(context)) = (kubeconfig, context) else {
            let message = "name the cluster with both --kubeconfig and --context; \
                           the current one is never used";
            return Err(message.into());
        };
        let jobs = match jobs.as_deref().unwrap_or("10").parse() {
            Ok(0) | Err(_) => return Err("--jobs needs a number above 0".into()),
            Ok(jobs) => jobs,
        };
        // A relative path would not do, since each journey runs in a folder of its own.
        let kubeconfig =
            std::path::absolute(kubeconfig).map_err(|error| format!("--kubeconfig: {error}"))?;
        Ok(Self { kubeconfig, context, registry, prometheus, ingress, jobs, filters })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(arguments: &[&str]) -> Result<Options, String> {
        Options::parse(&arguments.iter().map(|argument| argument.to_string()).collect::<Vec<_>>())
    }

    #[test]
    fn a_cluster_that_is_not_fully_named_is_refused() {
        for arguments in [
            &[][..],
            &["--kubeconfig", "file"],
            &["--context", "kind"],
            &["--kubeconfig", "file", "--context", ""],
            &["--kubeconfig", "", "--context", "kind"],
            &["--kubeconfig", "file", "--context", "--jobs", "2"],
        ] {
            assert!(parse(arguments).is_err(), "{arguments:?}");
        }
    }

    #[test]
    fn filters_may_stand_among_the_options() {
        let options =
            parse(&["faults", "--kubeconfig", "/file", "events", "--context", "kind"]).unwrap();
        assert_eq!(options.context, "kind");
        assert_eq!(options.filters, ["faults", "events"]);
    }
}
