# Keeps each account's balance in Python. The state is the job's, so it survives a crash:
#
#   streamjob run examples/function/job.yaml
#
# `streamjob` in this folder is a link to the package in python/, so nothing needs to be installed.
# For a cluster, build balance.py into an image, name it in `function.image`, and use s3:// paths.
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: balances}
spec:
  parallelism: 2
  checkpointing: {interval: 2s}
  pipeline:
    sources:
      - name: payments
        schema: account TEXT NOT NULL, cents BIGINT NOT NULL
        file: {path: payments.csv}
    steps:
      - name: balances
        function:
          command: [python3, -m, streamjob, balance.py]
          keyBy: [account]
          schema: account TEXT, balance BIGINT
    sinks:
      - name: statements
        file: {path: out/balances}
    onError:
      skipLimit: Unlimited
      deadLetter:
        file: {path: out/declined}
