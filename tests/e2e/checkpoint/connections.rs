//! A server may close a pooled connection just as a request goes out on it, which is no outage.

use super::uploads::{claim, commit, open_at};
use crate::support::{minio::Minio, proxy::Proxy};

#[test]
fn a_request_that_meets_a_reset_is_sent_again() {
    let Some(minio) = Minio::start() else { return };
    let proxy = Proxy::start("127.0.0.1:0", minio.address());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    // The probe, the claim, a state file, its commit, a listing, and the deletion of a file that no checkpoint names.
    let requests = ["if-none-match", "/log/0000000001", "-kept", "/log/0000000003", "list-type=2", "?delete"];
    for (index, request) in requests.into_iter().enumerate() {
        let prefix = format!("job-{index}");
        let log = open_at(&minio, proxy.endpoint(), &prefix);
        proxy.reset_at(request);
        let (file, next_id) = runtime.block_on(async {
            let (_, author) = claim(&log, 1).await;
            log.write_state(author, "unused", "0".into()).await.unwrap();
            let (mut committer, author) = claim(&log, 2).await;
            let file = log.write_state(author, "kept", "1".into()).await.unwrap();
            commit(&mut committer, &file).await;
            (file, committer.next_id())
        });
        assert_eq!((proxy.resets(), next_id), (index + 1, 4), "{request}");
        assert_eq!(minio.list(&format!("{prefix}/state")), [format!("{prefix}/{}", file.path)], "{request}");
    }
}

#[test]
fn a_claim_whose_reply_is_lost_claims_on_top_of_itself() {
    let Some(minio) = Minio::start() else { return };
    let proxy = Proxy::start("127.0.0.1:0", minio.address());
    let log = open_at(&minio, proxy.endpoint(), "job");
    proxy.drop_reply_after("\"stopped\":false");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let (mut committer, author) = claim(&log, 1).await;
        assert_eq!((proxy.dropped_replies(), author.claim), (1, 2));
        commit(&mut committer, &log.write_state(author, "kept", "1".into()).await.unwrap()).await;
    });
}
