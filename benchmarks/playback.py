"""How the step-through page copes with a long task, in Chromium.

Run it from the repository's root: python -m benchmarks.playback
"""

import argparse
import tempfile
import time
from statistics import median, quantiles

from tests.harness import GRAPHS
from tests.harness.browser import Visitors, chromium
from tests.harness.model import ScriptedModel, call
from tests.harness.stack import Stack

EVENTS_A_TURN = 8
# One move of the scrubber in every frame, from end to end.
SCRUB = """async () => {
  const scrubber = document.getElementById("scrubber"), gaps = [];
  let before = await new Promise(requestAnimationFrame);
  for (let move = 1; move <= 300; move++) {
    scrubber.value = Math.round(scrubber.max * move / 300);
    scrubber.dispatchEvent(new Event("input", { bubbles: true }));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - before);
    before = now;
  }
  return gaps;
}"""
STEP_BACK = """async () => {
  const panel = document.getElementById("step"), waits = [];
  const settled = async () => { while (panel.ariaBusy) await new Promise(requestAnimationFrame); };
  for (let move = 0; move < 40; move++) {
    await settled();
    await new Promise((resolve) => setTimeout(resolve, 100));
    const began = performance.now();
    document.getElementById("back").click();
    await settled();
    waits.push(performance.now() - began);
  }
  return waits;
}"""


def report(what, times):
    print(f"{what}: median {median(times):.0f} ms, 95th percentile {quantiles(times, n=20)[-1]:.0f} ms")


def load(page, path, selector):
    began = time.monotonic()
    page.goto(path)
    page.wait_for_selector(selector)
    return (time.monotonic() - began) * 1000


def scrub(page):
    """Processor time tells what a frame costs, even on a machine that has other work."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration") * 1000

    before, gaps = spent(), page.evaluate(SCRUB)
    report("  Frames while scrubbing", gaps)
    print(f"  Processor time of the page's thread: {(spent() - before) / len(gaps):.1f} ms a frame")


def long_task(stack, model, events):
    """Each has its own request, so every prompt of one differs from the other's."""
    turns = (call("lookup", key=f"order-{turn}") for turn in range(events // EVENTS_A_TURN))
    api = stack.api()
    return api.until(api.submit("agent", model.script(*turns, "Done.")), "succeeded", timeout=900)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2000)
    events = parser.parse_args().events
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        Stack(folder, env={"AGENTOPS_GRAPHS": str(GRAPHS), **model.env}) as stack,
        chromium() as browser,
    ):
        budget = {"model_calls": events, "steps": events, "tokens": 10**9}
        stack.apply({"agents": {"agent": {"budget": budget, "tools": {"lookup": "read"}}}})
        task, other = (long_task(stack, model, events) for _ in range(2))
        path = f"/admin/tasks/{task['id']}"
        for role in ("operator", "viewer"):
            print(f"{task['last_seq']} events, as {role}")
            page = Visitors(browser).sign_in(stack, role)
            report("  Opening the page", [load(page, f"{path}/play/", "#step .step") for _ in range(5)])
            scrub(page)
            report("  A step's panel, near the end", page.evaluate(STEP_BACK))
            compare = f"{path}/compare/{other['id']}/"
            report("  Opening a comparison", [load(page, compare, "#aligned") for _ in range(5)])
            page.close()


if __name__ == "__main__":
    main()
