# Prometheus rules for Confluo. Scrape /metrics on the admin port as the job `confluo`.
groups:
  - name: confluo
    rules:
      - alert: ConfluoVersionHeldBack
        expr: confluo_held_applications > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Applications kept on an earlier version: {{ $value }}"
          description: "The newest version did not pass the gate. `confluo status` names the file and line."
      - alert: ConfluoSourceStale
        expr: confluo_stale_sources > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sources that cannot be read: {{ $value }}"
          description: "Their last good versions are served. `confluo status` gives the cause."
      - alert: ConfluoInstancesStuck
        expr: confluo_fleet_stuck_instances > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Instances that notifications have not brought up to date: {{ $value }}"
          description: "They run old values. `confluo status` lists them."
      - alert: ConfluoInstancesReject
        expr: confluo_fleet_instances{state="rejected"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Instances that refuse their configuration: {{ $value }}"
          description: "They keep their earlier values. `confluo status` gives their reasons."
      - alert: ConfluoDown
        expr: up{job="confluo"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Confluo cannot be scraped"
          description: "While this lasts, none of the other alerts can fire."
