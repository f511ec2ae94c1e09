# shellcheck shell=sh
# Spark for the tests of run_on(). with-tools.sh sources it, and it names the copy to use in
# KEYPLYR_SPARK_HOME and its JDK in KEYPLYR_JAVA_HOME. Set those to use your own.

spark_prefix=$KEYPLYR_CACHE/spark
# The subshell keeps this environment's Python off the path. Only Spark's jars and scripts are used.
if [ -z "${KEYPLYR_SPARK_HOME:-}" ]; then
  if (conda_provide "$spark_prefix" pyspark=3.5 openjdk=17); then
    KEYPLYR_SPARK_HOME=$(find "$spark_prefix/lib" -maxdepth 3 -type d -name pyspark)
    export KEYPLYR_SPARK_HOME KEYPLYR_JAVA_HOME="$spark_prefix/lib/jvm"
  else
    echo "Spark couldn't be installed from conda-forge: its tests will be skipped, or fail in CI." >&2
  fi
fi
