# Alert rules for /metrics (docs/how-to/monitor.md). The thresholds are a place to start.
# Every web process gives the same figures, so the rules take their maximum, never their sum.
groups:
  - name: agentops
    rules:
      - alert: AgentOpsDown
        expr: absent(agentops_level)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "The console cannot be scraped. /readyz says what is wrong."}
      - alert: AgentOpsNoWorker
        expr: max by (queue) (agentops_queue_workers) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No worker takes the queue {{ $labels.queue }}."}
      - alert: AgentOpsQueueSlow
        expr: max by (queue) (agentops_queue_age_seconds) > 300
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "Tasks in the queue {{ $labels.queue }} wait over five minutes. Add a worker."}
      - alert: AgentOpsActionInDoubt
        expr: max(agentops_approvals_pending{kind="in_doubt"}) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "An action may or may not have happened. A person must say which."}
      - alert: AgentOpsApprovalForgotten
        expr: max(agentops_approval_age_seconds) > 4 * 3600
        labels: {severity: warn}
        annotations: {summary: "An approval has waited over four hours."}
      - alert: AgentOpsLevelLowered
        expr: min(agentops_level) < 3
        for: 30m
        labels: {severity: warn}
        annotations: {summary: "The level has been L{{ $value }} for half an hour."}
      - alert: AgentOpsTasksFailing
        expr: >-
          max by (agent) (increase(agentops_tasks_ended_total{outcome="failed"}[15m]))
          > max by (agent) (increase(agentops_task_duration_seconds_count[15m]) >= 10) * 0.2
        labels: {severity: warn}
        annotations: {summary: "Over a fifth of the tasks of {{ $labels.agent }} fail."}
      - alert: AgentOpsProviderErrors
        expr: >-
          max by (model) (increase(agentops_provider_errors_total[10m]))
          > max by (model) (increase(agentops_provider_requests_total[10m]) >= 10) * 0.25
        labels: {severity: warn}
        annotations: {summary: "Over a quarter of the requests to {{ $labels.model }} fail."}
      - alert: AgentOpsSpendHigh
        expr: sum(max by (agent) (increase(agentops_agent_cost_dollars_total[1h]))) > 20
        labels: {severity: warn}
        annotations: {summary: "Agents spent {{ $value | humanize }} US dollars in the last hour."}
