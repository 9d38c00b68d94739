//! Every journey. To add one, write an `async fn(&Sandbox<'_>)` that panics when it fails, and list
//! it in [`ALL`].

mod builds;
mod editing;
mod events;
mod healthy;
mod releasing;
mod running;
mod starting;
mod writes;

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::{cluster::Need, sandbox::Sandbox};

pub struct Journey {
    pub name: &'static str,
    pub need: Option<Need>,
    pub run: for<'a> fn(&'a Sandbox<'a>) -> LocalBoxFuture<'a, ()>,
}

macro_rules! journey {
    ($module:ident::$name:ident) => {
        journey!($module::$name, None)
    };
    ($module:ident::$name:ident, $need:expr) => {
        Journey {
            name: concat!(stringify!($module), "::", stringify!($name)),
            need: $need,
            run: |sandbox| Box::pin($module::$name(sandbox)),
        }
    };
}

/// Those that wait longest come first, so that the others run meanwhile.
pub const ALL: &[Journey] = &[
    journey!(running::a_changed_secret_crashes_each_cold_start),
    journey!(healthy::a_cold_start_is_counted_exactly, Some(Need::Prometheus)),
    journey!(releasing::a_good_release_is_promoted, Some(Need::Prometheus)),
    journey!(releasing::a_bad_release_is_taken_back, Some(Need::Prometheus)),
    journey!(releasing::users_never_see_a_revision_that_fails_its_check),
    journey!(healthy::a_cold_start_shows_its_logs),
    journey!(editing::a_call_shows_its_own_log_lines_and_no_others),
    journey!(editing::ctrl_s_sends_the_request_to_the_new_revision),
    journey!(writes::a_tag_on_a_failed_revision_holds_up_a_rollback),
    journey!(writes::a_deploy_is_judged_by_its_own_revision),
    journey!(writes::variables_and_secret_values_arrive_as_typed),
    journey!(writes::a_rename_that_fails_leaves_its_schedule_where_it_worked, Some(Need::Eventing)),
    journey!(writes::an_account_a_probe_and_files_reach_the_pod),
    journey!(starting::a_missing_secret_is_still_named_once_its_pod_has_gone),
    journey!(starting::the_wrong_port),
    journey!(starting::a_failing_readiness_probe),
    journey!(starting::a_missing_secret_volume),
    journey!(running::a_quota_blocks_a_cold_start, Some(Need::Prometheus)),
    journey!(starting::a_liveness_probe_kills_it_before_it_listens),
    journey!(running::a_liveness_probe_kills_it_once),
    journey!(running::a_canary_fails_and_is_rolled_back, Some(Need::Prometheus)),
    journey!(running::every_request_gets_a_500, Some(Need::Prometheus)),
    journey!(builds::each_language_is_built_and_called, Some(Need::Registry)),
    journey!(builds::kaniko_builds_a_function_once, Some(Need::Registry)),
    journey!(healthy::a_stray_500_and_many_404s_are_no_fault, Some(Need::Prometheus)),
    journey!(healthy::an_old_namesakes_faults_are_not_its_own, Some(Need::Prometheus)),
    journey!(healthy::traffic_is_split_and_rolled_back),
    journey!(
        events::a_published_event_is_retried_and_counted_as_a_dead_letter,
        Some(Need::ScrapedEventing)
    ),
    journey!(events::a_schedules_runs_are_counted, Some(Need::ScrapedEventing)),
    journey!(events::a_subscriber_runs_exactly_once, Some(Need::Eventing)),
    journey!(events::what_keeps_failing_becomes_a_dead_letter, Some(Need::Eventing)),
    journey!(starting::a_crash_loop_and_its_mending),
    journey!(starting::too_little_memory),
    journey!(starting::a_command_that_is_not_in_the_image),
    journey!(starting::a_missing_secret),
    journey!(running::a_request_uses_up_its_memory),
    journey!(healthy::pasted_go_runs_under_restricted),
    journey!(healthy::the_starter_runs_under_restricted),
    journey!(healthy::the_list_leads_to_a_page_and_a_reply),
    journey!(editing::a_test_event_reads_as_a_brokers_does, Some(Need::Eventing)),
    journey!(events::a_schedule_fires, Some(Need::Eventing)),
    journey!(starting::a_missing_image_digest),
    journey!(starting::a_missing_image_tag),
    journey!(starting::a_full_quota),
    journey!(starting::pod_security_refuses_it),
    journey!(healthy::the_doctor_passes_a_cluster_that_works),
    journey!(builds::a_failed_build_says_why, Some(Need::Registry)),
    journey!(builds::a_failed_build_from_the_page_says_why, Some(Need::Registry)),
];

/// Returns the journeys whose names contain any of the filters. Each filter must match one.
pub fn matching(filters: &[String]) -> Result<Vec<&'static Journey>, String> {
    if filters.is_empty() {
        return Ok(ALL.iter().collect());
    }
    for filter in filters {
        if !ALL.iter().any(|journey| journey.name.contains(filter)) {
            return Err(format!("no journey's name contains {filter:?}; --help lists them"));
        }
    }
    let is_chosen = |journey: &&Journey| filters.iter().any(|filter| journey.name.contains(filter));
    Ok(ALL.iter().filter(is_chosen).collect())
}

/// Keys for a function whose pod, and so whose log, stays. The timeout also bounds how long a pod
/// takes to end.
fn always_on() -> Value {
    json!({"scale": {"min": 1, "max": 1}, "timeout": 60})
}

/// Keys for a function that scales to zero as soon as Knative lets it.
fn soon_idle() -> Value {
    json!({
        "annotations": {"autoscaling.knative.dev/window": "6s"},
        "scale": {"max": 1},
        "timeout": 60,
    })
}
