from hypothesis import HealthCheck, settings

# The same examples in every run, however slow the machine.
SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
