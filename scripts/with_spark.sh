#!/usr/bin/env bash
# Runs a command beside a throw-away Spark cluster with two executors, whose URL it finds in TEST_SPARK_URL.
#
#     scripts/with_spark.sh pytest tests/sql
set -euo pipefail
source "$(dirname "$0")/server_steps.sh"

command -v java >/dev/null || install_packages default-jre-headless

# The full pyspark and pyspark-client cannot share an environment. Only its jars and scripts are used.
root=$(cd "$(dirname "$0")/.." && pwd)
pinned=$(grep '^pyspark==' "$root/constraints.txt")
venv=$root/.cache/${pinned/==/-}
if [ ! -e "$venv/installed" ]; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -c "$root/constraints.txt" pyspark >&2
    touch "$venv/installed"
fi

folder=$(mktemp -d /tmp/threadframe-spark.XXXXXX)
pid=
stop() {
    # The executors are in the server's process group.
    [ -z "$pid" ] || { kill -KILL -- "-$pid" && wait "$pid"; } 2>/dev/null || true
    rm -rf "$folder"
}
trap stop EXIT

# Executors write under Spark's home, so it gets a throw-away one.
ln -s "$venv"/lib/*/site-packages/pyspark/{bin,jars} "$folder"
token=$(new_password)
port=$(free_port)
# A short life gains nothing from the slower compiler.
java_options="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir=$folder"
# Streams are short, and lost clients are soon given up, so that tests meet both.
set -m
(
    cd "$folder"
    export SPARK_HOME=$folder SPARK_SCALA_VERSION=2.13 SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1
    export SPARK_CONNECT_AUTHENTICATE_TOKEN=$token
    exec bin/spark-submit --class org.apache.spark.sql.connect.service.SparkConnectServer \
        --master 'local-cluster[2,1,700]' --driver-java-options "$java_options" \
        --conf spark.executor.memory=700m --conf spark.executor.extraJavaOptions="$java_options" \
        --conf spark.connect.grpc.binding.address=127.0.0.1 --conf spark.connect.grpc.binding.port="$port" \
        --conf spark.ui.port="$(free_port)" --conf spark.sql.shuffle.partitions=2 \
        --conf spark.connect.execute.reattachable.senderMaxStreamDuration=2s \
        --conf spark.connect.execute.manager.detachedTimeout=20s \
        --conf spark.connect.execute.manager.maintenanceInterval=2s spark-internal
) </dev/null >"$folder/log" 2>&1 &
pid=$!
set +m
wait_for "Spark Connect server started"

# The client sends a token without TLS only to the name localhost.
export TEST_SPARK_URL="sc://localhost:$port/;token=$token"
"$@"
