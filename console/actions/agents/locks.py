from console.models import Agent


def lock_agent(pk: int) -> Agent:
    """Serialize changes to an agent's versions and rollouts."""
    return Agent.objects.select_for_update(no_key=True).get(pk=pk)
