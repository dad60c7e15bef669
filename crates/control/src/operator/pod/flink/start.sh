# shellcheck shell=bash
# Starts a JobManager or a TaskManager in a stock Flink image. The image's own entry point has run.
# Arguments: the name of Flink's script, then the job's arguments.
set -eu
shopt -s nullglob
trap 'exit 143' TERM
script=$1 options=()
shift

# The JobManager's sidecar fails the job with these words. An exit before that would count as a crash,
# so a TaskManager waits until it is stopped.
refuse() {
    echo "the image $*" | tee "${STREAMJOB_FLINK_REFUSAL:-/dev/null}" >&2
    until [[ ${STREAMJOB_SIDECAR_LOCK:-} && (-s $STREAMJOB_SIDECAR_LOCK || $SECONDS -gt 60) ]]; do sleep 0.2; done
    exit 1
}

# Prints a file without byte order marks. One that was joined from several files may have one on any line.
without_bom() {
    sed $'s/^\xef\xbb\xbf//' "$1"
}

# Prints a flink-conf.yaml as YAML. There, any `#` starts a comment, a value is plain text, and the
# last of a key counts. Flink's own migration fails on `state.backend` beside `state.backend.incremental`.
legacy_as_yaml() {
    local line key value quote=\' pair='^[[:space:]]*([^[:space:]]+) *: [[:space:]]*(.*[^[:space:]])'
    local -A values=()
    while IFS= read -r line || [[ $line ]]; do
        [[ ! ${line%%#*} =~ $pair ]] || values[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
    done
    for key in "${!values[@]}"; do
        value=${values[$key]}
        # Flink's scripts take double quotes off the JVM's options.
        [[ $key != env.* || $value != \"*\" ]] || value=${value:1:-1}
        # They find Java by a pattern that allows for no quotes.
        if [[ $key == env.java.home ]]; then echo "$key: $value"; else echo "'$key': '${value//$quote/$quote$quote}'"; fi
    done
}

# Prints YAML with our options after it. Those win over nested keys, but a flat key may not appear twice.
with_our_options() {
    local line entry key entries=() comments=$'([[:blank:]\r]*(#[^\n]*)?\n)'
    local map="^[^:]*:([[:space:]]*\{|$comments+ +[^-#[:space:]][^[:space:]]* *:[[:space:]])"
    while IFS= read -r line; do
        if [[ $line == %* || $line == ---* || $line == ...* ]]; then
            continue
        elif [[ $line =~ ^[[:alnum:]_\"\'] ]]; then
            entries+=("$line"$'\n')
        elif ((${#entries[@]})); then
            entries[-1]+=$line$'\n'
        elif [[ ! $line =~ ^[[:space:]]*(#|$) ]]; then
            refuse "has a config.yaml that does not start with a key. Write it without braces or an indent."
        fi
    done
    for entry in "${entries[@]}"; do
        key=${entry%%:*} key=${key//[\"\' ]/}
        if [[ $'\n'$STREAMJOB_FLINK_CONFIG != *$'\n'\""$key"\":* ]]; then
            printf %s "$entry"
        elif [[ $entry =~ $map ]]; then
            refuse "nests options below $key in config.yaml, and the job gives $key a value. Write them flat."
        fi
    done
    printf '%s\n' "$STREAMJOB_FLINK_CONFIG"
}

version=$(echo "$FLINK_HOME"/lib/flink-dist*.jar) version=${version##*/flink-dist} version=${version#*-}
[[ ! $version =~ ^1\.([0-9]|1[0-8])[.-] ]] || refuse "has Flink ${version%.jar}. Use Flink 1.19 or later."

# Not FLINK_PROPERTIES, which loses the spaces in a value, nor -D, which misses the JVM's options.
conf=$(mktemp -d)
cp -RL "${FLINK_CONF_DIR:-$FLINK_HOME/conf}"/* "$conf"
export FLINK_CONF_DIR=$conf
# Where the entry point fails to rewrite the configuration, it leaves its error in the place of config.yaml.
if grep -qs '^\[ERROR\]' "$conf/config.yaml"; then
    rm -f "$conf/config.yaml"
    [[ -e $conf/flink-conf.yaml ]] || refuse "has a config.yaml that Flink's entry point fails to rewrite, as when" \
        "one flat key begins another. Mount it read-only, or move such options to spec.flink.config."
fi
# Of the two files, Flink 1 reads only the legacy one, and Flink 2 only the other.
if [[ -e $conf/flink-conf.yaml && ($version == 1.* || ! -e $conf/config.yaml) ]]; then
    theirs=$(without_bom "$conf/flink-conf.yaml" | legacy_as_yaml)
else
    theirs=$([[ ! -e $conf/config.yaml ]] || without_bom "$conf/config.yaml")
fi
rm -f "$conf"/{flink-conf,config}.yaml
with_our_options <<<"$theirs" >"$conf/config.yaml"

# Presto's plugin is the better one for checkpoints, and only Hadoop's can serve a FileSink, as s3a://.
# Both claim s3://. Flink gives that to the folder that is listed last, and does not sort the list.
if [[ ${STREAMJOB_FLINK_S3:-} ]] && ! compgen -G "$FLINK_HOME/plugins/*/flink-s3-fs-*" >/dev/null; then
    jars=("$FLINK_HOME"/opt/flink-s3-fs-{hadoop,presto}-*.jar)
    ((${#jars[@]})) || refuse "has no S3 plugin in $FLINK_HOME/plugins or $FLINK_HOME/opt. Add flink-s3-fs-presto."
    for index in "${!jars[@]}"; do mkdir -p "$FLINK_HOME/plugins/streamjob-s3-$index"; done
    mapfile -t folders < <(find "$FLINK_HOME/plugins/" -maxdepth 1 -name 'streamjob-s3-*')
    for index in "${!jars[@]}"; do ln -s "${jars[index]}" "${folders[index]}"; done
fi

if [[ $script == standalone-job.sh ]]; then
    until [[ -e $STREAMJOB_FLINK_OPTIONS ]]; do
        # The sidecar has left its last report: there is nothing to run.
        [[ ! -s $STREAMJOB_SIDECAR_LOCK ]] || exit 0
        sleep 0.2
    done
    mapfile -d '' options <"$STREAMJOB_FLINK_OPTIONS"
else
    options=("-Dtaskmanager.host=$STREAMJOB_POD_IP")
fi
exec "$FLINK_HOME/bin/$script" start-foreground "${options[@]}" "$@"
