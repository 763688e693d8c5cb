"""What is needed to start a project's runner, and a short-lived runner that only inspects the project."""

import asyncio
from concurrent.futures import Future

from console.process_state import this_process
from console.projects.environment import runner_environment
from console.projects.langgraph_json import Project
from console.protocol.messages import Loaded
from console.worker.loop import worker_loop
from console.worker.runners.project_runner import Launch, ProjectRunner


def launch_for(project: Project, withheld: frozenset[str]) -> Launch:
    """`withheld` names the variables that stored secrets refer to."""
    return Launch(project, runner_environment(project, withheld, stand_in=this_process.stand_in_model))


def inspect_project(launch: Launch) -> Future[Loaded]:
    """Load the project's graphs in a runner, and stop it again. The future may raise `NotStarted`."""

    async def inspect() -> Loaded:
        runner = ProjectRunner(launch)
        loaded = await runner.start()
        runner.stop()
        await runner.ended
        return loaded

    return asyncio.run_coroutine_threadsafe(inspect(), worker_loop())
