//! Real workers in one process, over loopback, with a scripted workload.

mod attempts;
mod flink;
mod harness;
mod ports;

use std::time::Duration;

use streamjob_api::{
    Failure, Reason,
    protocol::{Ending, Report},
};

use crate::{
    failure::failed,
    peers::within,
    server::exit::{abridged, abridged_to},
};

#[test]
fn a_long_report_is_shortened_to_4_kib_and_keeps_its_cause_and_way_out() {
    let message = format!("The cause. {} The way out.", "é\"\u{1}".repeat(100_000));
    let failure = Failure { note: Some("a note".into()), ..Failure::new(Reason::BadRecord, message) };
    let json = abridged(&failed(failure));
    assert!(json.len() <= 4096);
    let Some(Ending::Failed(failure)) = serde_json::from_str::<Report>(&json).unwrap().ending else { panic!("{json}") };
    assert!(failure.message.starts_with("The cause.") && failure.message.ends_with("The way out."));
    assert_eq!(failure.note, Some("a note".into()));
}

#[test]
fn every_ending_fits_the_share_of_a_pod_with_thirty_containers() {
    let (message, limit) = (format!("The cause. {} The way out.", "x".repeat(5000)), 12 * 1024 / 30);
    let failure = Failure { note: Some("n".repeat(1000).into()), ..Failure::new(Reason::BadRecord, &message) };
    for ending in [
        Ending::Failed(failure),
        Ending::GaveUp { message: message.clone() },
        Ending::Bystander { lost: 1, message: message.clone() },
    ] {
        let (inner_failure, records) = (Some(message.clone()), Some(Default::default()));
        let json = abridged_to(limit, &Report { ending: Some(ending), inner_failure, records, ..Report::default() });
        assert!(json.len() <= limit, "{json}");
        let ending = format!("{:?}", serde_json::from_str::<Report>(&json).unwrap().ending);
        assert!(ending.contains("The cause.") && ending.contains("The way out."), "{ending}");
    }
}

#[tokio::test(start_paused = true)]
async fn time_in_which_this_process_was_paused_is_not_held_against_a_peer() {
    let peer = async {
        tokio::time::advance(Duration::from_secs(60)).await;
        tokio::time::sleep(Duration::from_secs(2)).await;
    };
    assert_eq!(within(Duration::from_secs(5), peer).await, Some(()));
    assert_eq!(within(Duration::from_secs(5), tokio::time::sleep(Duration::from_secs(6))).await, None);
}
