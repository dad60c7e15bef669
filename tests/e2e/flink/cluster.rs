//! A real Flink on the cluster. Its JVMs fill a small machine, so these tests run alone.

mod alone {
    use std::fs;

    use serde_json::{Value, json};
    use streamjob::api::{Phase, Reason};

    use crate::{
        flink::counting::{Counting, PATIENCE, fetch, until, url, version},
        support::{
            bucket::SECRET_KEY,
            cluster::{merged, nodes, ready},
            wait,
        },
    };

    const THROWN: &str = "java.lang.IllegalStateException: asked to throw, at Counting.map(";

    fn checkpointing() -> Value {
        let storage = json!({"url": "file:///data/checkpoints"});
        json!({"checkpointing": {"interval": "1s", "retain": 2, "retainFor": "0s", "storage": storage}})
    }

    /// Under names that every version knows. All state is in files of its own.
    fn incremental() -> Value {
        json!({"state.backend": {"type": "rocksdb", "incremental": true}, "state.storage.fs.memory-threshold": "0"})
    }

    #[test]
    fn without_checkpoints_an_exception_fails_the_job_or_restarts_it_empty() {
        let Some(counting) = Counting::new("flink-plain") else { return };
        let job = counting.apply(json!({}));
        until(&job, "Running", |status| status.phase == Phase::Running);
        counting.throw();
        let status = until(&job, "Failed", |status| status.phase == Phase::Failed);
        assert_eq!((&*ready(&status).reason, status.restarts), ("NoRestartStrategy", 0));
        assert!(ready(&status).message.contains(THROWN), "{status:?}");

        fs::remove_file(counting.path("count-0")).ok();
        job.patch(json!({"restartStrategy": {"type": "FixedDelay", "attempts": 1, "delay": "3s"}}));
        counting.until_count("counting", |count| count.now > 5);
        counting.throw();
        let status = until(&job, "a restart", |status| status.restarts == 1);
        assert!(status.failures.last().unwrap().message.contains(THROWN), "{status:?}");
        fs::remove_file(counting.path("count-0")).unwrap();
        assert_eq!(counting.until_count("counting again", |_| true).began_with, 0);
        counting.throw();
        let status = until(&job, "Failed", |status| status.phase == Phase::Failed);
        assert_eq!((&*ready(&status).reason, status.restarts, status.attempt), ("RestartsExhausted", 1, 2));
        wait::until("Flink to stop", PATIENCE, || job.pods("streamjob.dev/role=taskmanager").is_empty().then_some(()));
    }

    #[test]
    fn with_a_bucket_and_a_jar_from_a_url_counts_and_files_carry_on_whatever_is_lost() {
        let Some(counting) = Counting::new("flink-losses") else { return };
        let flink = json!({"jar": counting.serve_jar(), "args": counting.with_sink("s3a"), "config": incremental()});
        let spec = merged(checkpointing(), json!({"checkpointing": {"storage": null}, "flink": flink}));
        let job = counting.apply(spec.clone());
        let running = |attempt, restarts| {
            let what = format!("attempt {attempt} to run after {restarts} restarts");
            until(&job, &what, |it| (it.phase, it.attempt, it.restarts) == (Phase::Running, attempt, restarts))
        };

        counting.carries_on(&job, || counting.throw());
        assert!(running(1, 1).failures[0].message.contains(THROWN));

        let task_manager = job.pods("streamjob.dev/role=taskmanager").remove(0);
        counting.carries_on(&job, || nodes::signal(&task_manager, "worker", "SIGKILL"));
        assert_eq!(running(1, 2).restored_from, None);

        counting.carries_on(&job, || counting.delete_pod(&job, "worker"));
        let status = running(2, 3);
        assert_eq!(status.failures.last().unwrap().reason, Reason::PodDeleted);
        assert!(status.restored_from.is_some() && job.log(2, 0).contains("/savepoint-"));

        // Killed, so that there is no savepoint, and then all is deleted but the bucket.
        counting.carries_on(&job, || {
            nodes::signal(&job.pod(2, 0), "worker", "SIGKILL");
            let status = until(&job, "the crash", |status| status.attempt == 3);
            assert_eq!(status.failures.last().unwrap().exit_code, Some(137), "{status:?}");
            job.delete();
            let bucket = &counting.namespace.bucket;
            let marker = bucket.list(&job.checkpoint_prefix()).into_iter().rfind(|key| key.ends_with("/checkpointed"));
            bucket.put(&marker.unwrap().replace("/checkpointed", "/chk-99999/half-written"), "state");
            counting.apply(spec);
        });
        assert!(running(1, 0).restored_from.unwrap().id < 99999);

        // The incremental checkpoints must do without the run that they descend from.
        counting.until_collected(&job);
        counting.carries_on(&job, || counting.delete_pod(&job, "taskmanager"));
        running(1, 1);
        assert!(counting.savepoint().starts_with("s3://"));
        counting.assert_published_once();
    }

    #[test]
    fn a_file_sink_to_s3_is_refused_by_name_and_works_with_only_the_hadoop_plugin() {
        let Some(counting) = Counting::new("flink-sink") else { return };
        let (bucket, jar) = (&counting.namespace.bucket, counting.namespace.key("counting.jar"));
        bucket.put(&jar, fetch(&counting.serve_jar()).unwrap());
        let flink = json!({"jar": bucket.url(&jar), "args": counting.with_sink("s3a"), "config": incremental()});
        let changes = json!({"checkpointing": {"storage": null}, "flink": flink, "rollback": false});
        let job = counting.apply(merged(checkpointing(), changes));

        counting.carries_on(&job, || {
            // Killed, so that Hadoop's plugin starts from Presto's incremental checkpoint.
            nodes::signal(&job.pod(1, 0), "worker", "SIGKILL");
            job.patch(json!({"flink": {"args": counting.with_sink("s3")}}));
            let status = until(&job, "Failed", |status| status.phase == Phase::Failed);
            assert_eq!(ready(&status).reason, "InvalidSpec");
            assert!(ready(&status).message.contains("Write to s3a://"), "{status:?}");

            let mut template = counting.spec()["podTemplate"].take();
            let hadoop = format!("flink-s3-fs-hadoop-{}.jar", version());
            template["spec"]["containers"][0]["env"] = json!([{"name": "ENABLE_BUILT_IN_PLUGINS", "value": hadoop}]);
            job.patch(json!({"podTemplate": template}));
        });
        let attempt = until(&job, "Running", |status| status.phase == Phase::Running).attempt;
        assert!(job.log(attempt, 0).contains("/chk-"));

        counting.carries_on(&job, || job.restart());
        counting.until_collected(&job);
        counting.assert_published_once();
    }

    #[test]
    fn a_secret_that_is_corrected_while_the_job_waits_reaches_flink_too() {
        let Some(counting) = Counting::new("flink-secret") else { return };
        counting.namespace.s3_secret("s3", json!({"AWS_SECRET_ACCESS_KEY": "wrong"}));
        let job = counting.apply(json!({"checkpointing": {"interval": "1s"}}));
        job.until_reason(&["StorageUnavailable"]);
        counting.namespace.s3_secret("s3", json!({"AWS_SECRET_ACCESS_KEY": format!("{SECRET_KEY}\n")}));
        let status = until(&job, "a checkpoint", |status| status.last_checkpoint.is_some());
        assert_eq!((status.attempt, status.restarts), (2, 0));
    }

    #[test]
    fn an_upgrade_a_restore_and_a_savepoint_keep_the_counts() {
        let Some(counting) = Counting::new("flink-upgrade") else { return };
        let job = counting.apply(merged(checkpointing(), json!({"parallelism": 2, "checkpointing": {"retain": 100}})));
        let upgraded = counting.carries_on(&job, || job.patch(json!({"parallelism": 3, "flink": {"slots": 3}})));
        assert_eq!(upgraded.parallelism, 3);
        let status = until(&job, "Running", |status| status.phase == Phase::Running && status.attempt == 2);
        assert_eq!((status.restarts, status.failures.len()), (0, 0));
        assert!(job.log(2, 0).contains("/savepoint-"));

        let status = until(&job, "a checkpoint", |status| !status.checkpoints.is_empty());
        let earlier = status.checkpoints[0].id;
        assert!(earlier > status.restored_from.unwrap().id, "the savepoint has replaced those before it: {status:?}");
        job.patch(json!({"restore": {"token": "back", "from": "Checkpoint", "checkpoint": earlier}}));
        let status = until(&job, "the restore", |status| status.phase == Phase::Running && status.attempt == 3);
        assert_eq!(status.restored_from.unwrap().id, earlier);

        let url = counting.savepoint();
        job.patch(json!({"suspend": true}));
        let status = until(&job, "Suspended", |status| status.phase == Phase::Suspended);
        assert_eq!(status.checkpoints, [status.last_checkpoint.unwrap()]);
        job.delete();

        // Moving in: another storage, and nothing but the savepoint's path.
        fs::remove_file(counting.path("count-0")).unwrap();
        let moved = json!({
            "checkpointing": {"storage": {"url": "file:///data/moved"}},
            "restore": {"token": "moved-in", "from": "Savepoint", "savepoint": url},
        });
        let job = counting.apply(merged(checkpointing(), moved));
        let count = counting.until_count("counting from the savepoint", |_| true);
        assert!(count.began_with > upgraded.began_with, "{upgraded:?}, then {count:?}");
        job.delete();
    }

    #[test]
    fn a_job_that_cannot_take_a_savepoint_is_suspended_and_resumes_from_its_newest_checkpoint() {
        let Some(counting) = Counting::new("flink-hang") else { return };
        let job = counting.apply(checkpointing());
        counting.carries_on(&job, || {
            counting.hang();
            job.patch(json!({"suspend": true}));
            let listed = until(&job, "Suspended", |status| status.phase == Phase::Suspended).checkpoints;
            let exists = |id| counting.runs()[0].join(format!("chk-{id}/_metadata")).exists();
            assert!(!listed.is_empty() && listed.iter().all(|checkpoint| exists(checkpoint.id)), "{listed:?}");
            job.patch(json!({"suspend": false}));
        });
        let status = until(&job, "Running", |status| status.phase == Phase::Running);
        assert_eq!((status.attempt, status.restarts, status.failures.len()), (2, 0, 0));
        assert!(job.log(2, 0).contains("/chk-"));
    }

    #[test]
    fn a_finished_job_is_not_run_again() {
        let Some(counting) = Counting::new("flink-finish") else { return };
        let spec = merged(checkpointing(), json!({"flink": {"args": ["/data", "40"]}}));
        let job = counting.apply(spec.clone());
        assert_eq!(until(&job, "Completed", |status| status.phase == Phase::Completed).checkpoints, []);
        assert_eq!(counting.until_count("the last count", |_| true).now, 10);
        job.delete();
        fs::remove_file(counting.path("count-0")).unwrap();
        until(&counting.apply(spec), "Completed", |status| status.phase == Phase::Completed);
        assert_eq!((counting.runs().len(), counting.path("count-0").exists()), (1, false));
    }

    #[test]
    fn the_jobs_options_are_laid_over_a_flat_or_a_legacy_configuration() {
        let Some(counting) = Counting::new("flink-conf") else { return };
        let opens = ["lang", "util"].map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED"));
        let text = format!(
            "jobmanager.rpc.address: localhost\nparallelism.default: 7\nstate.backend: hashmap # the default\n\
             state.backend.incremental: false\nenv.java.opts.all: \"{}\"\n",
            opens.join(" ")
        );
        // The entry point rewrites a folder that it may write, and so would lose one of the flat file's options.
        for (file, spec) in [
            ("config.yaml", counting.with_folder("/opt/flink/conf", json!({"config.yaml": text}))),
            ("flink-conf.yaml", counting.with_writable_conf(json!({"flink-conf.yaml": text}))),
        ] {
            let job = counting.apply(spec);
            let status = until(&job, "an outcome", |it| it.phase == Phase::Running || !it.failures.is_empty());
            assert_eq!(status.failures, [], "{file}");
            let options = fetch(&url(&job.pod(1, 0), "8081/jobmanager/config").unwrap()).unwrap();
            let options: Vec<Value> = serde_json::from_slice(&options).unwrap();
            for (key, value) in [("parallelism.default", "1"), ("state.backend", "hashmap")] {
                assert!(options.contains(&json!({"key": key, "value": value})), "{file}: {options:?}");
            }
            job.delete();
        }
    }

    #[test]
    fn an_image_that_cannot_run_the_job_is_refused_by_name() {
        let Some(counting) = Counting::new("flink-refused") else { return };
        for (folder, file, words) in [
            ("/opt/flink/lib", "flink-dist-1.18.1.jar", "has Flink 1.18.1. Use Flink 1.19 or later."),
            ("/opt/flink/opt", "README", "has no S3 plugin"),
        ] {
            let job =
                counting.apply(merged(counting.with_folder(folder, json!({file: ""})), json!({"checkpointing": {}})));
            let status = until(&job, "a failure", |status| !status.failures.is_empty());
            assert_eq!((status.phase, &*ready(&status).reason), (Phase::Failed, "InvalidSpec"), "{status:?}");
            assert!(ready(&status).message.contains(words), "{status:?}");
            job.delete();
        }
    }
}
