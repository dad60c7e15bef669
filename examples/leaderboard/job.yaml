# Keeps the three best players of each game. Places change hands, so the output is a feed of changes:
# adding every `after` and removing every `before` gives the board.
#
#   streamjob run examples/leaderboard/job.yaml
#   cat examples/leaderboard/out/*
apiVersion: streamjob.dev/v1alpha1
kind: StreamJob
metadata: {name: leaderboard}
spec:
  parallelism: 2
  checkpointing: {interval: 2s}
  pipeline:
    sources:
      - name: scores
        schema: game TEXT, player TEXT, points INT
        file: {path: scores.jsonl, rowsPerSecond: 5}
    steps:
      - name: totals
        sql: SELECT game, player, sum(points) AS total FROM scores GROUP BY game, player
      - name: best
        sql: |
          SELECT game, row_number() OVER (PARTITION BY game ORDER BY total DESC, player) AS place, player, total
          FROM totals
          QUALIFY place <= 3
    sinks:
      - name: board
        envelope: Debezium
        file: {path: out}
