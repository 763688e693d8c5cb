# For `promtool test rules`. Each alert has figures that raise it, beside figures that do not.
rule_files: [../../examples/prometheus/alerts.yml]
tests:
  - name: a console that stops answering
    interval: 1m
    input_series:
      - {series: agentops_level, values: 3x10 stale}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 12m}
      - {expr: *firing, eval_time: 14m, exp_samples: [{labels: '{alertname="AgentOpsDown"}', value: 1}]}

  - name: a healthy console, scraped at two addresses
    interval: 1m
    input_series:
      - {series: 'agentops_level{instance="a"}', values: 3x90}
      - {series: 'agentops_queue_workers{instance="a", queue="default"}', values: 1x90}
      - {series: 'agentops_queue_age_seconds{instance="a", queue="default"}', values: 200x90}
      - {series: 'agentops_queue_age_seconds{instance="b", queue="default"}', values: 200x90}
      - {series: 'agentops_approvals_pending{instance="a", kind="in_doubt"}', values: 0x90}
      - {series: 'agentops_approvals_pending{instance="a", kind="tool"}', values: 7x90}
      - {series: 'agentops_approval_age_seconds{instance="a", kind="tool"}', values: 0+60x90}
      - {series: 'agentops_agent_cost_dollars_total{instance="a", agent="clerk"}', values: 0+0.25x90}
      - {series: 'agentops_agent_cost_dollars_total{instance="b", agent="clerk"}', values: 0+0.25x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 90m}

  - name: queues, approvals and the level
    interval: 1m
    input_series:
      - {series: agentops_level, values: 2x40}
      - {series: 'agentops_queue_workers{queue="default"}', values: 2x40}
      - {series: 'agentops_queue_workers{queue="gpu"}', values: 0x40}
      - {series: 'agentops_queue_age_seconds{queue="default"}', values: 1x40}
      - {series: 'agentops_queue_age_seconds{queue="gpu"}', values: 0+60x40}
      - {series: 'agentops_approvals_pending{kind="in_doubt"}', values: 1x40}
      - {series: 'agentops_approval_age_seconds{kind="in_doubt"}', values: 14000+60x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="AgentOpsNoWorker", queue="gpu"}', value: 1}
          - {labels: '{alertname="AgentOpsQueueSlow", queue="gpu"}', value: 1}
          - {labels: '{alertname="AgentOpsActionInDoubt"}', value: 1}
          - {labels: '{alertname="AgentOpsApprovalForgotten"}', value: 1}
          - {labels: '{alertname="AgentOpsLevelLowered"}', value: 1}

  - name: failures and spending, where a handful of tasks or requests prove nothing
    interval: 1m
    input_series:
      - {series: agentops_level, values: 3x70}
      - {series: 'agentops_task_duration_seconds_count{agent="broken"}', values: 0+10x70}
      - {series: 'agentops_tasks_ended_total{agent="broken", outcome="failed"}', values: 0+3x70}
      - {series: 'agentops_task_duration_seconds_count{agent="sound"}', values: 0+10x70}
      - {series: 'agentops_tasks_ended_total{agent="sound", outcome="failed"}', values: 0+1x70}
      - {series: 'agentops_tasks_ended_total{agent="sound", outcome="succeeded"}', values: 0+9x70}
      - {series: 'agentops_task_duration_seconds_count{agent="rare"}', values: 0x65 1x5}
      - {series: 'agentops_tasks_ended_total{agent="rare", outcome="failed"}', values: 0x65 1x5}
      - {series: 'agentops_provider_requests_total{model="broken"}', values: 0+10x70}
      - {series: 'agentops_provider_errors_total{model="broken"}', values: 0+3x70}
      - {series: 'agentops_provider_requests_total{model="sound"}', values: 0+10x70}
      - {series: 'agentops_provider_errors_total{model="sound"}', values: 0+2x70}
      - {series: 'agentops_provider_requests_total{model="rare"}', values: 0x65 2x5}
      - {series: 'agentops_provider_errors_total{model="rare"}', values: 0x65 2x5}
      - {series: 'agentops_agent_cost_dollars_total{agent="broken"}', values: 0+0.25x70}
      - {series: 'agentops_agent_cost_dollars_total{agent="sound"}', values: 0+0.25x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="AgentOpsTasksFailing", agent="broken"}', value: 1}
          - {labels: '{alertname="AgentOpsProviderErrors", model="broken"}', value: 1}
          - {labels: '{alertname="AgentOpsSpendHigh"}', value: 1}
