//! `kubectl streamjob ui`, without a browser.

mod actions;
pub mod api;
mod guard;
mod job;
mod kubelet;
mod list;
mod logs;
pub mod served;

use self::{api::Api, served::Served};

/// One test, since an API server takes seconds to start. Each part may use what those before it have created.
#[test]
fn the_server_shows_and_changes_what_kubernetes_allows() {
    let worker_logs = std::thread::spawn(logs::worker_logs);
    let Some(api) = Api::start() else { return drop(worker_logs.join().unwrap()) };
    let admin = Served::start(&api.server.path("admin"), &[]);
    list::the_unhealthy_come_first_and_changes_follow(&api, &admin);
    list::a_caller_sees_only_what_it_may_list(&api);
    list::an_outage_is_told_and_polls_do_not_list_again(&api);
    job::the_graph_is_that_of_what_runs_and_holds_no_secret(&api, &admin);
    job::the_history_outlasts_the_status(&api, &admin);
    job::a_status_that_nobody_updates_does_not_pass_for_live(&api, &admin);
    job::the_timeline_joins_failures_and_events(&api, &admin);
    actions::each_has_its_effect_and_a_dry_run_has_none(&api);
    actions::what_is_refused_changes_nothing(&api, &admin);
    logs::the_latest_bad_records_are_found_among_many_rows(&api, &admin, worker_logs.join().unwrap());
    logs::logs_and_bad_records_end_with_the_permission(&api);
}
