#!/usr/bin/env bash
# What the official image's entry point does with a command that is none of its own. It enables the
# plugins that are asked for, and has Flink rewrite the configuration, with the pod's name as the
# JobManager's address. Whether or not that works, it runs the command.
cd "$FLINK_HOME" || exit
for jar in ${ENABLE_BUILT_IN_PLUGINS//;/ }; do
    test -e "opt/$jar" && mkdir -p "plugins/${jar%.jar}" && ln -sf "$PWD/opt/$jar" "plugins/${jar%.jar}" || exit
done
bin/config-parser-utils.sh "$PWD/conf" "$PWD/bin" "$PWD/lib" \
    "-Djobmanager.rpc.address=$HOSTNAME" -Dblob.server.port=6124 -Dquery.server.port=6125
exec "$@"
