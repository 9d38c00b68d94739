//! No object, however odd, makes the verdict panic. Sound scenes are damaged at random, from fixed seeds.

use std::collections::BTreeSet;

use fastrand::Rng;
use funcboard_api::Status;
use serde_json::{Value, json};

use crate::{fixtures::*, object::Object};

/// Words that the verdict acts on, and text that is awkward to cut.
const WORDS: &str = "True|False|Unknown|Ready|Active|ConfigurationsReady|RoutesReady|ContainerHealthy|PodScheduled|\
    Unschedulable|CrashLoopBackOff|ImagePullBackOff|ProgressDeadlineExceeded|RevisionMissing|OOMKilled|Failed|Succeeded|\
    FailedScheduling|ExitCode|ExitCode99999999999|ExitCode-1|Failed to pull image \"|Container failed \
    with:|Pod|ReplicaSet|\
    a-00001|a-00002|-deployment|-|| |\n|: |. |\"|é€😀|http://[|0000-00-00T00:00:00Z|-9999-01-02T01:59:59Z";

fn sound_scene(random: &mut Rng) -> Scene {
    let traffic = json!([
        {"revisionName": "a-00001", "percent": 90},
        {
            "revisionName": "a-00002",
            "percent": random.u8(..2) * 10,
            "tag": "new",
            "url": "http://new-a.demo.example.com",
        },
    ]);
    let described = json!({"annotations": {"description": "Ours", "Description": "Theirs", "other": "Unused"}});
    let status = json!({"traffic": traffic, "latestCreatedRevisionName": "a-00002"});
    let mut scene = Scene::serving("a")
        .with_service(json!({"metadata": described, "spec": {"template": {"metadata": described}}, "status": status}));
    let state = |random: &mut Rng| ["True", "False", "Unknown"][random.usize(..3)];
    let mut status = || {
        json!({
            "status": {
                "desiredReplicas": 2,
                "conditions": conditions(&[("Ready", state(random), "", "why"), ("Active", state(random), "", "")]),
            },
        })
    };
    scene.revisions = vec![merged(revision("a", 1), status()), merged(revision("a", 2), status())];
    scene = scene.with_service(status());
    scene.pods = [ready_pod("a", 1, "a"), crashing_pod("a", 1), crashing_pod("a", 2)].into();
    scene.pods.retain(|_| random.u8(..3) == 0);
    scene.events.push(warning("Pod", "a-00002-deployment-abc-gone", "Failed", "Failed to pull image \"a\": no"));
    Scene { pods_are_readable: random.bool(), ..scene }
}

fn text(random: &mut Rng) -> String {
    let words: Vec<_> = WORDS.split('|').collect();
    let count = [1, 1, 1, 2, 150][random.usize(..5)];
    (0..count).map(|_| words[random.usize(..words.len())]).collect()
}

/// Most damage keeps the type, since an object that does not parse never reaches the verdict.
fn damage(value: &mut Value, random: &mut Rng) {
    let numbers = [0, -1, 1, i32::MAX.into(), i32::MIN.into(), u32::MAX.into(), i64::MAX, i64::MIN];
    match value {
        _ if random.u16(..600) == 0 => {
            *value = [json!(null), json!([]), json!({}), json!(1.5), json!("")][random.usize(..5)].clone()
        }
        Value::Object(fields) => {
            fields.retain(|_, _| random.u8(..60) > 0);
            for field in fields.values_mut() {
                damage(field, random);
            }
        }
        Value::Array(items) => {
            items.extend(items.first().cloned().filter(|_| random.u8(..5) == 0));
            for item in items.iter_mut() {
                damage(item, random);
            }
        }
        Value::String(_) if random.u8(..12) == 0 => *value = json!(text(random)),
        Value::Number(_) if random.u8(..6) == 0 => *value = json!(numbers[random.usize(..numbers.len())]),
        _ => {}
    }
}

#[test]
fn any_objects_get_a_verdict_and_the_list_agrees_with_the_page() {
    let mut statuses = BTreeSet::new();
    for seed in 0..1_500 {
        let random = &mut Rng::with_seed(seed);
        let mut scene = sound_scene(random);
        let children = [&mut scene.revisions, &mut scene.pods, &mut scene.events].into_iter().flatten();
        for object in children {
            damage(object, random);
        }
        for part in scene.service.as_object_mut().unwrap().values_mut() {
            damage(part, random);
        }
        // Without its name, there is no function to judge.
        let scene = scene.with_service(json!({"metadata": {"namespace": "demo", "name": "a"}}));

        let page = scene.detail().function;
        assert!(!page.cause.is_empty() && (page.next_step.is_some() || !page.status.is_faulty()), "seed {seed}");
        let eventless = Scene { events: Vec::new(), ..scene };
        let row = eventless.detail_with(Object::abridge).function;
        assert_eq!((&row, row.status), (&eventless.detail().function, page.status), "seed {seed}");
        if !page.malformed {
            statuses.insert(page.status);
        }
    }
    assert_eq!(statuses, Status::ALL.into(), "the scenes must reach every status");
}
