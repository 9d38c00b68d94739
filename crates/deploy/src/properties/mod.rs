//! Random histories of one namespace: deploys and deletions from several projects, files and
//! environments, which fail, overlap and are killed, among edits, rollbacks and deletions on the
//! page. The real plan and its real execution run against a simulated cluster, and the rules are
//! checked after every request.

pub mod cluster;
pub mod rules;

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    task::{Context, Poll, Waker},
};

use cluster::{Client, Cluster, Fault, as_first_released, runs, service_key};
use fastrand::Rng;
use funcboard_api::ErrorReason;
use funcboard_knative::{
    edit::{Provenance, finished},
    fields::change_container,
};
use funcboard_kubernetes::json::set_variable;
use futures_util::{FutureExt, future::LocalBoxFuture};
use parking_lot::Mutex;
use rules::{Deployer, check_revisions};
use serde_json::json;

use crate::{
    Object, Progress, execute,
    fixtures::{Entry, Job},
    stamp::Stamp,
};

const SEEDS: u64 = 60;
const STEPS: usize = 120;
const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const CRONS: [&str; 3] = ["@daily", "@hourly", "@weekly"];

/// A file, as it stands now, and the job that deploys it.
#[derive(Clone)]
struct Site {
    project: &'static str,
    file: &'static str,
    environment: Option<&'static str>,
    entries: Vec<Entry>,
    secret_value: u8,
}

/// All sites have the same `service`, and draw their functions' names from the same few.
fn sites() -> Vec<Site> {
    let sites = [
        ("acme/shop", "eu.yml", Some("production"), &["a", "b"][..]),
        ("acme/shop", "eu.yml", Some("staging"), &["c"]),
        ("acme/shop", "eu.yml", Some("review/fix"), &["a"]),
        ("acme/shop", "us.yml", Some("production"), &["d"]),
        ("acme/fork", "eu.yml", Some("production"), &["e"]),
    ];
    let mut all = Vec::new();
    for (number, (project, file, environment, names)) in sites.into_iter().enumerate() {
        let mut entries: Vec<_> =
            names.iter().map(|name| Entry::parse(&format!("{name} secret"))).collect();
        entries[0].domain = Some(format!("site-{number}.example.com"));
        entries[0].schedules = vec![
            ("@daily".into(), format!("retimed {number}")),
            ("@monthly".into(), format!("moved {number}")),
        ];
        all.push(Site { project, file, environment, entries, secret_value: 0 });
    }
    all
}

impl Site {
    /// Changes the file as one commit might.
    fn edit(&mut self, random: &mut Rng) {
        let free_name = random.choice(NAMES).unwrap();
        let is_free = self.entries.iter().all(|entry| entry.name != free_name);
        let other = random.usize(..self.entries.len());
        let position = random.usize(..self.entries.len());
        let entry = &mut self.entries[position];
        match random.u8(..11) {
            0 => entry.image = format!("broken{}", random.u8(..3)),
            1 | 2 => {
                entry.image =
                    format!("{}{}", random.choice(["v", "built"]).unwrap(), random.u8(..3))
            }
            3 => entry.has_secret = !entry.has_secret,
            4 => self.secret_value = random.u8(..3),
            5 if is_free => {
                entry.name = free_name.into();
                entry.image = random.choice(["v1", "broken"]).unwrap().into();
            }
            6 if is_free => self.entries.push(Entry::parse(&format!("{free_name} secret"))),
            7 if position != other => {
                let dropped = entry.clone();
                self.entries[other].schedules.extend(dropped.schedules);
                self.entries[other].domain = self.entries[other].domain.take().or(dropped.domain);
                self.entries.remove(position);
            }
            8 => {
                let moved = entry.schedules.pop();
                self.entries[other].schedules.extend(moved);
            }
            9 => {
                for (cron, _) in
                    entry.schedules.iter_mut().filter(|(_, job)| job.starts_with("retimed"))
                {
                    *cron = random.choice(CRONS).unwrap().into();
                }
            }
            _ => {
                for entry in &mut self.entries {
                    entry.image = entry.image.replace("broken", "v");
                }
            }
        }
    }

    fn jobs(&self) -> Vec<String> {
        let schedules = self.entries.iter().flat_map(|entry| &entry.schedules).map(|(_, job)| job);
        schedules.chain(self.entries.iter().flat_map(|entry| &entry.domain)).cloned().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Deploy,
    DeployWithoutWaiting,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Succeeded,
    Refused,
    Failed,
    /// It failed with nobody else at work, so that what it left could be checked.
    FailedAlone,
    Superseded,
    Killed,
}

/// Runs one command to its end, and then checks what it has left.
async fn run(cluster: &Mutex<Cluster>, site: Site, command: Command, failure_odds: u32) -> Ending {
    let mut job = Job::new(site.file, site.environment, &site.entries);
    job.origin.project = site.project.into();
    job.options.waits = command == Command::Deploy;
    job.options.variables.insert("KEY".into(), site.secret_value.to_string());
    let mut desired = job.desired().unwrap();
    for (function, entry) in desired.functions.iter_mut().zip(&site.entries) {
        function.is_built = entry.image.starts_with("built");
    }

    let started_at = cluster.lock().tick();
    let Site { project, file, environment, .. } = site;
    let planned_at = AtomicU64::new(u64::MAX);
    let deployer =
        Deployer { project, file, environment, waits: job.options.waits, started_at, planned_at };
    let (runs_before, serving_before) = {
        let mut cluster = cluster.lock();
        cluster.rules.note_start(&deployer);
        (runs(&cluster), NAMES.map(|name| cluster.serves(name)))
    };
    let report = |progress: Progress| {
        if let Progress::Plan(_) = progress {
            deployer.planned_at.fetch_min(cluster.lock().tick(), Relaxed);
        }
    };
    let client = Client { cluster, deployer: &deployer, failure_odds };
    let stamp = Stamp { time: started_at, id: started_at.to_string() };
    let desired = if command == Command::Delete { None } else { Some(&desired) };
    let Ok(outcome) = execute::run(&client, &job.scope(), desired, stamp, &report).await else {
        return Ending::Refused;
    };

    let mut cluster = cluster.lock();
    let is_judged = command == Command::Deploy;
    if is_judged
        && outcome.has_succeeded()
        && site.entries.iter().any(|entry| entry.image.starts_with("broken"))
    {
        cluster.rules.record_violation(format!("{deployer:?} succeeded with a broken image"));
    }
    let is_alone = is_judged && cluster.rules.is_alone(&deployer);
    if is_alone {
        let runs_after = runs(&cluster);
        for job in site.jobs() {
            let (running, _) = runs_after.get(&job).copied().unwrap_or_default();
            if running != 1 && (outcome.has_succeeded() || runs_before.get(&job) == Some(&(1, 1))) {
                cluster
                    .rules
                    .record_violation(format!("{deployer:?} left {job:?} running {running} times"));
            }
        }
        for (name, served) in NAMES.into_iter().zip(serving_before) {
            if served && !cluster.serves(name) && !outcome.has_succeeded() {
                cluster
                    .rules
                    .record_violation(format!("{deployer:?} failed, and {name} no longer serves"));
            }
        }
    }
    match &outcome.stopped_by {
        Some(error) if error.is(ErrorReason::Superseded) => Ending::Superseded,
        _ if outcome.has_succeeded() => Ending::Succeeded,
        _ if is_alone => Ending::FailedAlone,
        _ => Ending::Failed,
    }
}

/// Someone edits, rolls back, tags or deletes a function on the page.
fn act_on_page(cluster: &mut Cluster, random: &mut Rng) {
    let name = random.choice(NAMES).unwrap();
    let Some(Object { resource, value: before }) = cluster.objects.get(&service_key(name)).cloned()
    else {
        return;
    };
    let ready = cluster.revisions[name].iter().filter(|revision| revision.is_ready == Some(true));
    let earlier = random.choice(Vec::from_iter(ready.map(|revision| revision.name.clone())));
    let mut service = before.clone();
    let latest = json!({"latestRevision": true, "percent": 100});
    match (random.u8(..8), earlier) {
        (0, _) => return cluster.remove(&service_key(name), None),
        (1 | 2, Some(earlier)) => {
            service["spec"]["traffic"] = json!([{"revisionName": earlier, "percent": 100}])
        }
        (3, Some(earlier)) => {
            service["spec"]["traffic"] = json!([latest, {"revisionName": earlier, "tag": "old"}])
        }
        (4, _) => service["spec"]["traffic"] = json!([latest]),
        (5, _) => return cluster.collect_revisions(name),
        _ => change_container(&mut service, |container| {
            set_variable(container, "A", &random.u8(..).to_string())
        }),
    }
    let service = finished(Some(&before), service, &Provenance::Page { author: None });
    cluster.store(Object::new(&resource, service), None);
}

struct History<'a> {
    cluster: &'a Mutex<Cluster>,
    running: Vec<LocalBoxFuture<'a, Ending>>,
    endings: Vec<Ending>,
}

impl History<'_> {
    fn check(&self) -> Result<(), String> {
        let cluster = self.cluster.lock();
        if let Some(why) = &cluster.rules.broken {
            return Err(why.clone());
        }
        check_revisions(&cluster)
    }

    /// Lets one command make about `requests` requests, and says whether it has ended.
    fn advance(&mut self, position: usize, requests: usize) -> Result<bool, String> {
        for _ in 0..requests {
            let poll = self.running[position].poll_unpin(&mut Context::from_waker(Waker::noop()));
            self.check()?;
            if let Poll::Ready(ending) = poll {
                self.endings.push(ending);
                drop(self.running.remove(position));
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn finish(&mut self, position: usize) -> Result<(), String> {
        for _ in 0..1_000 {
            if self.advance(position, 5)? {
                return Ok(());
            }
            self.cluster.lock().start_revisions();
        }
        Err("a deploy never ends".into())
    }
}

/// Gives how each command ended, or else the first rule that was broken.
fn run_history(seed: u64, fault: Option<Fault>) -> Result<Vec<Ending>, String> {
    let mut random = Rng::with_seed(seed);
    let cluster = Mutex::new(Cluster::new(seed, fault));
    let mut history = History { cluster: &cluster, running: Vec::new(), endings: Vec::new() };
    let mut sites = sites();

    let unnamed = Site { environment: None, ..sites[0].clone() };
    history.running.push(run(&cluster, unnamed, Command::Deploy, u32::MAX).boxed_local());
    history.finish(0)?;
    as_first_released(&mut cluster.lock().objects);

    // These are the commits of the first site, which gets so many that its deploys overlap.
    let mut commits = vec![sites[0].clone()];
    for _ in 0..STEPS {
        let position = random.usize(..history.running.len().max(1));
        match random.u8(..20) {
            0..=4 if history.running.len() < 3 => {
                let number = if random.u8(..3) == 0 { random.usize(..sites.len()) } else { 0 };
                // Now and then the newest commit reverts to an earlier one.
                if number == 0 && random.u8(..5) == 0 {
                    sites[0] = random.choice(&commits).unwrap().clone();
                } else {
                    for _ in 0..random.u8(1..4) {
                        sites[number].edit(&mut random);
                    }
                }
                commits.push(sites[0].clone());
                let command = match random.u8(..12) {
                    0 => Command::Delete,
                    1 | 2 => Command::DeployWithoutWaiting,
                    _ => Command::Deploy,
                };
                let failure_odds = random.choice([6, 40, u32::MAX]).unwrap();
                history.running.push(
                    run(&cluster, sites[number].clone(), command, failure_odds).boxed_local(),
                );
            }
            5 | 6 => act_on_page(&mut cluster.lock(), &mut random),
            7 | 8 => cluster.lock().start_revisions(),
            _ if history.running.is_empty() => {}
            9 => {
                drop(history.running.remove(position));
                history.endings.push(Ending::Killed);
            }
            10..=12 => history.finish(position)?,
            _ => {
                history.advance(position, random.usize(1..30))?;
            }
        }
        history.check()?;
    }
    Ok(history.endings)
}

#[test]
fn nothing_that_is_anothers_or_that_works_is_ever_lost() {
    let mut endings = Vec::new();
    let mut broken = Vec::new();
    for seed in 0..SEEDS {
        match run_history(seed, None) {
            Ok(of_seed) => endings.extend(of_seed),
            Err(why) => broken.push(format!("seed {seed}: {why}")),
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    use Ending::*;
    for ending in [Succeeded, Refused, Failed, FailedAlone, Superseded, Killed] {
        let count = endings.iter().filter(|each| **each == ending).count();
        assert!(count >= 20, "only {count} of {} commands ended as {ending:?}", endings.len());
    }
}

#[test]
fn the_rules_notice_each_planted_fault() {
    for (fault, symptom) in [
        (Fault::HidesOtherFiles, "wrote"),
        (Fault::HidesRevisions, "has lost its Secret"),
        (Fault::CallsEverythingReady, "which does not serve"),
        (Fault::WritesWithoutLooking, "changed the"),
        (Fault::DeletesAnyVersion, "removed the"),
    ] {
        let is_noticed =
            |seed| run_history(seed, Some(fault)).is_err_and(|why| why.contains(symptom));
        assert!((0..SEEDS).any(is_noticed), "{fault:?}");
    }
}
