use std::{fs, os::unix::fs::symlink, process::Command};

use streamjob_api::{Spec, parse};

use super::*;

fn spec(checkpointing: Value) -> Spec {
    let config = json!({"env.java.opts.all": "-Da=b -Dc=\"d\"\n#", "state": {"backend.type": "rocksdb"}});
    parse("spec", &json!({"checkpointing": checkpointing, "flink": {"image": "flink", "config": config}})).unwrap()
}

fn options(spec: &Spec) -> Value {
    serde_saphyr::from_str(&config::lines(spec, spec.flink.as_ref().unwrap(), "jobmanager-1.job")).unwrap()
}

#[test]
fn the_users_options_arrive_as_they_were_written() {
    let options = options(&spec(Value::Null));
    assert_eq!(options["env.java.opts.all"], "-Da=b -Dc=\"d\"\n#");
    assert_eq!(options["state.backend.type"], "rocksdb");
    assert_eq!(options["web.submit.enable"], "false");
    assert_eq!(options["execution.checkpointing.interval"], Value::Null);
}

#[test]
fn a_bucket_is_reached_with_the_secrets_keys_which_stay_out_of_the_options() {
    let storage =
        json!({"url": "s3://b/p", "endpoint": "http://minio:9000", "region": "eu-west-1", "secretName": "s3"});
    let spec = spec(json!({"interval": "1 min", "storage": storage}));
    let options = options(&spec);
    let s3: Vec<_> = options.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("s3.")).collect();
    let expected =
        [["s3.endpoint", "http://minio:9000"], ["s3.endpoint.region", "eu-west-1"], ["s3.path.style.access", "true"]];
    assert_eq!(json!(s3), json!(expected));
    assert_eq!(options["execution.checkpointing.interval"], "60000ms");
    let source = json!({"name": "s3", "key": "AWS_SECRET_ACCESS_KEY", "optional": false});
    assert_eq!(bucket(spec.storage().unwrap())[1]["valueFrom"]["secretKeyRef"], source);
}

#[test]
fn options_are_spelled_so_that_flink_1_19_reads_them_too() {
    let options = options(&spec(json!({"retain": 5})));
    assert_eq!(options["execution.checkpointing.num-retained"], "5");
    assert_eq!(options["state.checkpoints.num-retained"], "5");
    assert_eq!(options["cluster.registration.error-delay"], "1000");
}

#[test]
fn plain_http_is_allowed_only_for_a_jar_that_asks_for_it() {
    let allowed = |jar: &str| {
        let spec = parse("spec", &json!({"flink": {"image": "flink", "jar": jar}})).unwrap();
        options(&spec)["user.artifacts.raw-http-enabled"] == "true"
    };
    assert_eq!(["http://host/job.jar", "https://host/job.jar", "/job.jar"].map(allowed), [true, false, false]);
}

const REWRITE_ERROR: &str = "[ERROR] Could not parse configurations properly.\n[ERROR] Raw output from BashJavaUtils:";

/// The folder of a Flink whose script prints the configuration that it would read.
struct Home(tempfile::TempDir);

impl Home {
    fn new(version: &str, files: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let jar = format!("lib/flink-dist{version}.jar");
        let common = [(&*jar, ""), ("conf/log4j.properties", ""), ("lock", "the sidecar's last report")];
        for (path, text) in common.iter().chain(files) {
            let file = home.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        fs::create_dir(home.path().join("bin")).unwrap();
        // Bash then runs the file that the first argument names.
        symlink("/bin/bash", home.path().join("bin/taskmanager.sh")).unwrap();
        fs::write(home.path().join("start-foreground"), "cat $FLINK_CONF_DIR/*.yaml").unwrap();
        Self(home)
    }

    /// The configuration, in which no key is there twice, or the refusal.
    fn start(&self, variables: &[(&str, &str)]) -> Result<Value, String> {
        let mut bash = Command::new("bash");
        bash.args(["-c", START, "start.sh", "taskmanager.sh"]).current_dir(&self.0);
        bash.env("FLINK_HOME", self.0.path()).env("TMPDIR", self.0.path()).envs(variables.iter().copied());
        bash.envs([("STREAMJOB_SIDECAR_LOCK", "lock"), ("STREAMJOB_FLINK_REFUSAL", "refusal")]);
        bash.envs([("STREAMJOB_FLINK_CONFIG", "\"a.b\": \"ours\"\n\"z\": 1\n"), ("STREAMJOB_POD_IP", "10.0.0.1")]);
        let output = bash.output().unwrap();
        if !output.status.success() {
            return Err(fs::read_to_string(self.0.path().join("refusal")).unwrap_or_else(|_| panic!("{output:?}")));
        }
        Ok(serde_saphyr::from_slice(&output.stdout).unwrap())
    }
}

#[test]
fn our_options_replace_the_images_however_its_yaml_is_written() {
    let start = |text| Home::new("-2.3.0", &[("conf/config.yaml", text)]).start(&[]);
    for (text, mut kept) in [
        ("", json!({})),
        ("a.b: theirs\na.bc: 1\nz: 2", json!({"a.bc": 1})),
        ("# a.b: 1\n\n---\n'a.b' : 1\r\nc: 'a.b: 1'\r\n\"z\": 2\r\n...\n", json!({"c": "a.b: 1"})),
        ("\u{feff}# one\na.b: \"orders: eu\"\nc: 1", json!({"c": 1})),
        ("%YAML 1.2\n---\na.b: # one: 1\n  two\nc: 1", json!({"c": 1})),
        ("a.b: >\n  one\n\n  two\nc: |\n  z: 1\n\n  # three\n", json!({"c": "z: 1\n\n# three\n"})),
        ("a.b:\n- one\n# two\n- three: 3\nz: [\n  1,\n]\nc: 1\n", json!({"c": 1})),
        ("a:\n  b: nested\n  z: 2\na.b: flat\nc.d:\n  e: 1\n", json!({"a": {"b": "nested", "z": 2}, "c.d": {"e": 1}})),
    ] {
        merge(&mut kept, &json!({"a.b": "ours", "z": 1}));
        assert_eq!(start(text), Ok(kept), "{text}");
    }
    for (text, words) in [
        ("{c: 1}", "without braces"),
        ("  c: 1", "an indent"),
        ("a.b:\n  c: 1", "below a.b"),
        ("a.b: # one\r\n\r\n  # two\r\n  local-recovery:\r\n    c: 1", "below a.b"),
        ("a.b: {c: 1}", "below a.b"),
        (REWRITE_ERROR, "Mount it read-only"),
    ] {
        assert!(start(text).unwrap_err().contains(words), "{text}");
    }
}

#[test]
fn a_legacy_configuration_is_read_by_its_own_rules_unless_flink_2_has_the_new_one() {
    let text =
        "a.b: theirs\nc: 1\n  c: it's: *\\n # two\r\nc.d: \"x\"\nenv.java.opts: \"-Da -Db\"\ne:\nf:g\n#h: 1\ni: [";
    let (legacy, new) = (("conf/flink-conf.yaml", text), ("conf/config.yaml", "new: 1"));
    let read = json!({"a.b": "ours", "z": 1, "c": "it's: *\\n", "c.d": "\"x\"", "env.java.opts": "-Da -Db", "i": "["});
    assert_eq!(Home::new("-1.20.0", &[legacy, new]).start(&[]), Ok(read.clone()));
    assert_eq!(Home::new("-2.3.0", &[legacy]).start(&[]), Ok(read.clone()));
    assert_eq!(Home::new("-2.3.0", &[legacy, ("conf/config.yaml", REWRITE_ERROR)]).start(&[]), Ok(read));
    assert_eq!(Home::new("-2.3.0", &[legacy, new]).start(&[]), Ok(json!({"a.b": "ours", "z": 1, "new": 1})));
}

#[test]
fn a_byte_order_mark_is_no_part_of_a_key_in_either_file() {
    for file in ["conf/flink-conf.yaml", "conf/config.yaml"] {
        let read = Home::new("-1.20.0", &[(file, "\u{feff}c: one\n\u{feff}a.b: theirs\n")]).start(&[]);
        assert_eq!(read, Ok(json!({"a.b": "ours", "c": "one", "z": 1})), "{file}");
    }
}

#[test]
fn flink_before_1_19_is_refused() {
    let refusal = |version| Home::new(version, &[]).start(&[]).err();
    assert_eq!(refusal("_2.12-1.9.3").unwrap(), "the image has Flink 1.9.3. Use Flink 1.19 or later.\n");
    assert!(refusal("-1.18-SNAPSHOT").is_some());
    assert_eq!(["-1.19.0", "-1.20.5", "-2.1.1", ""].map(refusal), [None, None, None, None]);
}

#[test]
fn the_s3_plugins_are_enabled_with_presto_last_unless_the_image_has_chosen() {
    let [hadoop, presto] = ["flink-s3-fs-hadoop-2.3.0.jar", "flink-s3-fs-presto-2.3.0.jar"];
    let enabled = |jars: &[String]| {
        let home = Home::new("-2.3.0", &jars.iter().map(|jar| (&**jar, "")).collect::<Vec<_>>());
        home.start(&[("STREAMJOB_FLINK_S3", "true")])?;
        let list = |folder| fs::read_dir(folder).unwrap().map(Result::unwrap);
        let only_jar = |folder: fs::DirEntry| list(folder.path()).next().unwrap().file_name();
        Ok::<_, String>(list(home.0.path().join("plugins")).map(only_jar).collect::<Vec<_>>())
    };
    assert!(enabled(&[]).unwrap_err().contains("no S3 plugin"));
    assert_eq!(enabled(&[format!("opt/{presto}")]).unwrap(), [presto]);
    assert_eq!(enabled(&[format!("opt/{presto}"), format!("opt/{hadoop}")]).unwrap(), [hadoop, presto]);
    assert_eq!(enabled(&[format!("opt/{presto}"), format!("plugins/s3/{hadoop}")]).unwrap(), [hadoop]);
}
