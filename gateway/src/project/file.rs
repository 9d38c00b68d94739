//! `funcboard.toml`. `docs/configuration.md` describes it.

use std::path::{Path, PathBuf};

use funcboard_api::{Error, Result};
use funcboard_cluster::{
    Namespaces,
    invoke::Ingresses,
    metrics::{MetricsSetting, PrometheusUrl, Token},
};
use funcboard_knative::{address::parse_origin, requests::ErrorLimits};
use funcboard_manifest::text::read_text;
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;
use url::Url;

use super::reader::Reader;
use crate::address::parse_http_url;

const FILE_NAME: &str = "funcboard.toml";

pub struct ConfigFile {
    pub project: Option<String>,
    pub environments: Vec<EnvironmentEntry>,
}

#[derive(Clone, Default)]
pub struct EnvironmentEntry {
    pub name: String,
    /// `FILE:LINE: `, to put before a message about this entry; empty when no file defines it.
    pub origin: String,
    pub context: Option<String>,
    /// The file's own context, where the kubeconfig lacks it and another stands in.
    pub unknown_context: Option<String>,
    pub namespaces: Namespaces,
    pub ingresses: Ingresses,
    pub metrics: MetricsSetting,
    pub error_limits: ErrorLimits,
    pub is_protected: bool,
}

impl EnvironmentEntry {
    pub fn of_context(context: String) -> Self {
        Self { name: context.clone(), context: Some(context), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile {
    project: Option<String>,
    #[serde(default)]
    environments: Vec<RawEnvironment>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RawEnvironment {
    pub name: Spanned<String>,
    context: Option<Spanned<String>>,
    pub namespaces: Option<Spanned<Vec<String>>>,
    protected: Option<Spanned<bool>>,
    domains: Option<Spanned<Vec<String>>>,
    ingress: Option<Spanned<String>>,
    internal_ingress: Option<Spanned<String>>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    insecure_skip_tls_verify: bool,
    #[serde(default, deserialize_with = "url_or_table")]
    prometheus: Option<RawPrometheus>,
    errors: Option<Spanned<RawErrors>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawErrors {
    min: Option<u64>,
    degraded_percent: Option<f64>,
    failed_percent: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RawPrometheus {
    #[serde(default, deserialize_with = "http_url")]
    url: Option<Url>,
    service: Option<Spanned<String>>,
    token_file: Option<PathBuf>,
    token_env: Option<String>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    insecure_skip_tls_verify: bool,
}

fn check_domains(domains: &[String]) -> Result<Vec<String>> {
    match domains.iter().find(|domain| funcboard_api::check_name(domain).is_err()) {
        Some(bad) => Err(Error::invalid(format!("{bad:?} is not a domain."), "Write it as functions.example.com.")),
        None => Ok(domains.to_vec()),
    }
}

fn check_error_limits(raw: &RawErrors) -> Result<ErrorLimits> {
    let defaults = ErrorLimits::default();
    let limits = ErrorLimits {
        min: raw.min.unwrap_or(defaults.min),
        degraded_percent: raw.degraded_percent.unwrap_or(defaults.degraded_percent),
        failed_percent: raw.failed_percent.unwrap_or(defaults.failed_percent),
    };
    let ErrorLimits { min, degraded_percent, failed_percent } = limits;
    if min == 0 {
        return Err(Error::invalid("errors.min cannot be 0.", "Set it to 1 to have every 5xx count."));
    }
    for percent in [degraded_percent, failed_percent] {
        if !(0.0..=100.0).contains(&percent) {
            return Err(Error::invalid(format!("{percent} is not a percentage."), "Write a number from 0 to 100."));
        }
    }
    if degraded_percent > failed_percent {
        let message = format!("degraded_percent ({degraded_percent}) is above failed_percent ({failed_percent}).");
        return Err(Error::invalid(message, "Lower the first, or raise the second."));
    }
    Ok(limits)
}

fn http_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    parse_http_url(&String::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

/// An untagged enum would lose both the line and the reason of a mistake.
fn url_or_table<'de, D: Deserializer<'de>>(input: D) -> Result<Option<RawPrometheus>, D::Error> {
    struct Visitor;
    impl<'de> de::Visitor<'de> for Visitor {
        type Value = RawPrometheus;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a URL, or a table with url or service")
        }

        fn visit_str<E: de::Error>(self, url: &str) -> Result<RawPrometheus, E> {
            Ok(RawPrometheus { url: Some(parse_http_url(url).map_err(E::custom)?), ..RawPrometheus::default() })
        }

        fn visit_map<Map: de::MapAccess<'de>>(self, map: Map) -> Result<RawPrometheus, Map::Error> {
            let table = RawPrometheus::deserialize(de::value::MapAccessDeserializer::new(map))?;
            let is_for_url = table.token_file.is_some() || table.token_env.is_some() || table.ca_file.is_some();
            match (&table.url, &table.service) {
                (Some(_), Some(_)) | (None, None) => Err(de::Error::custom("expected either url or service")),
                (None, _) if is_for_url => Err(de::Error::custom("a token or a CA goes with url, not with service")),
                _ if table.token_file.is_some() && table.token_env.is_some() => {
                    Err(de::Error::custom("expected token_file or token_env, not both"))
                }
                _ => Ok(table),
            }
        }
    }
    input.deserialize_any(Visitor).map(Some)
}

impl ConfigFile {
    /// The named file, or the nearest one between the working folder and the root of its repository.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        let nearest = || {
            let here = std::env::current_dir().ok()?;
            let depth = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
            here.ancestors().take(depth + 1).map(|folder| folder.join(FILE_NAME)).find(|file| file.exists())
        };
        let Some(path) = named.map(Path::to_owned).or_else(nearest) else { return Ok(None) };
        Reader { text: &read_text(&path)?, path: &path }.read().map(Some)
    }
}

impl Reader<'_> {
    fn read(&self) -> Result<ConfigFile> {
        let raw: RawFile = self.parse("docs/configuration.md")?;
        for protected in raw.environments.iter().filter_map(|entry| entry.protected.as_ref()) {
            let error =
                Error::invalid("Protected environments need a team's gateway, which has roles.", "See docs/team.md.");
            self.check(protected, |is_on| if *is_on { Err(error) } else { Ok(()) })?;
        }
        Ok(ConfigFile { project: raw.project, environments: self.environments(raw.environments)? })
    }

    pub fn environments(&self, raw: Vec<RawEnvironment>) -> Result<Vec<EnvironmentEntry>> {
        let mut environments: Vec<EnvironmentEntry> = Vec::new();
        for entry in raw {
            self.check(&entry.name, |name| match environments.iter().any(|earlier| earlier.name == *name) {
                _ if name.trim().is_empty() => {
                    Err(Error::invalid("The environment's name is empty.", "Name it, for example, production."))
                }
                true => {
                    Err(Error::invalid(format!("The environment {name:?} is defined twice."), "Rename or remove one."))
                }
                false => Ok(()),
            })?;
            environments.push(self.environment(entry)?);
        }
        Ok(environments)
    }

    fn environment(&self, raw: RawEnvironment) -> Result<EnvironmentEntry> {
        let origin = |text: &Option<Spanned<String>>| {
            text.as_ref().map(|text| self.check(text, |text| parse_origin(text))).transpose()
        };
        let namespaces =
            raw.namespaces.map(|names| self.check(&names, |names| Namespaces::new(names.clone()))).transpose()?;
        Ok(EnvironmentEntry {
            origin: self.place(raw.context.as_ref().unwrap_or(&raw.name).span().start),
            name: raw.name.into_inner(),
            context: raw.context.map(Spanned::into_inner),
            unknown_context: None,
            namespaces: namespaces.unwrap_or_default(),
            ingresses: Ingresses {
                public: origin(&raw.ingress)?,
                private: origin(&raw.internal_ingress)?,
                trust: self.trust(raw.ca_file, raw.insecure_skip_tls_verify),
                domains: raw
                    .domains
                    .map(|domains| self.check(&domains, |domains| check_domains(domains)))
                    .transpose()?,
            },
            metrics: raw.prometheus.map(|prometheus| self.metrics(prometheus)).transpose()?.unwrap_or_default(),
            error_limits: raw
                .errors
                .map(|errors| self.check(&errors, check_error_limits))
                .transpose()?
                .unwrap_or_default(),
            is_protected: raw.protected.is_some_and(Spanned::into_inner),
        })
    }

    fn metrics(&self, raw: RawPrometheus) -> Result<MetricsSetting> {
        let token = raw.token_file.map(|file| Token::File(self.beside(file))).or(raw.token_env.map(Token::Variable));
        Ok(match (raw.url, raw.service) {
            (Some(url), _) => MetricsSetting::Url(PrometheusUrl {
                url,
                token,
                trust: self.trust(raw.ca_file, raw.insecure_skip_tls_verify),
            }),
            (None, Some(service)) => MetricsSetting::Service(self.check(&service, |service| service.parse())?),
            (None, None) => MetricsSetting::Discover,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<ConfigFile> {
        Reader { path: Path::new("/repo/funcboard.toml"), text }.read()
    }

    #[test]
    fn every_example_in_the_docs_is_valid() {
        let examples: Vec<_> = include_str!("../../../docs/configuration.md").split("```toml\n").skip(1).collect();
        assert!(!examples.is_empty());
        for example in examples {
            assert!(!read(example.split("```").next().unwrap()).unwrap().environments.is_empty());
        }
    }

    #[test]
    fn paths_start_at_the_files_folder() {
        let file = read("[[environments]]\nname = 'a'\nprometheus = { url = 'https://p/x', token_file = 'secrets/t' }")
            .unwrap();
        let MetricsSetting::Url(prometheus) = &file.environments[0].metrics else { panic!("not a URL") };
        assert_eq!((prometheus.url.path(), &prometheus.token), ("/x", &Some(Token::File("/repo/secrets/t".into()))));
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        let cases = [
            ("namespace = 'a'", "3: unknown field `namespace`, expected one of `name`, `context`, `namespaces`"),
            ("namespaces = 'a'", "3: invalid type: string \"a\", expected a sequence"),
            ("namespaces = ['A']", "3: \"A\" is not a valid namespace"),
            ("ingress = 'localhost:80'", "3: \"localhost:80\" is not an HTTP or HTTPS address"),
            ("domains = ['*.example.com']", "3: \"*.example.com\" is not a domain"),
            ("errors = { min = 0 }", "3: errors.min cannot be 0"),
            ("errors = { failed_percent = 900 }", "3: 900 is not a percentage"),
            ("errors = { degraded_percent = nan }", "3: NaN is not a percentage"),
            ("errors = { degraded_percent = 95 }", "3: degraded_percent (95) is above failed_percent (90)"),
            ("context =\u{a0}'a'", "3: This line has a no-break space"),
            ("\u{a0}context = 'a'", "3: This line has a no-break space"),
            ("context = \u{201c}a\u{201d}", "3: This line has a curly quote"),
            ("protected = true", "3: Protected environments need a team's gateway"),
            ("prometheus = 'prom:9090'", "3: expected an HTTP or HTTPS address"),
            ("prometheus = { service = 'prom' }", "3: \"prom\" does not name a Service"),
            ("prometheus = { url = 'http://p', token = 'SECRET' }", "3: unknown field `token`"),
            ("\n[[environments]]\nname = 'a'", "5: The environment \"a\" is defined twice"),
        ];
        for (mistake, expected) in cases {
            let message = read(&format!("[[environments]]\nname = 'a'\n{mistake}")).err().unwrap().message;
            assert!(
                message.starts_with(&format!("/repo/funcboard.toml:{expected}")) && !message.contains("SECRET"),
                "{message}"
            );
        }
    }
}
