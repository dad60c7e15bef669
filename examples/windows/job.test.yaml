# streamjob test examples/windows
tests:
  - name: views are counted by page and minute
    given:
      views:
        - {page: /home, millis: 120, seen: 2025-03-01 09:00:05}
        - {page: /home, millis: 95, seen: 2025-03-01 09:00:48}
        - {page: /cart, millis: 340, seen: 2025-03-01 09:01:20}
    expect:
      per_minute:
        - {minute: 2025-03-01 09:00:00, page: /home, views: 2, slowest: 120}
        - {minute: 2025-03-01 09:01:00, page: /cart, views: 1, slowest: 340}

  - name: a view that comes too late is a dead letter
    given:
      views:
        - {page: /home, seen: 2025-03-01 09:02:00}
        - {page: /cart, seen: 2025-03-01 09:00:30}
    expect:
      report:
        - {page: /home, views: 1}
      dead-letter:
        - {stage: late}
