// LangGraph's JavaScript SDK against one server. test_javascript_sdk.py runs this and scripts the model.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { setTimeout as pause } from "node:timers/promises";

import { Client } from "@langchain/langgraph-sdk";
import { StreamController } from "@langchain/langgraph-sdk/stream";

const { url, key, prompts, order, folder } = JSON.parse(process.env.SETTINGS);
// A retry would hide a 500.
const client = new Client({ apiUrl: url, apiKey: key, callerOptions: { maxRetries: 0 } });
const { assistants, crons, runs, store, threads } = client;

const START = { input: { log: ["start"] } };
const LOG = ["start", "first plain", "second"];
const NEW_YEAR = "0 0 1 1 *";

const newThread = async (options) => (await threads.create(options)).thread_id;
const say = (content) => ({ input: { messages: [{ type: "human", content }] } });
const pluck = (items, field) => items.map((item) => item[field]);
const dataOf = (events, name) => events.filter(({ event }) => event === name).map(({ data }) => data);
const rejectsWith = (status, request) => assert.rejects(request, { status });

async function collect(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

async function waitFor(condition, signal) {
  while (!(await condition())) await pause(50, null, { signal });
}

/** An input with which the `steps` graph stays in its second node until `release` is called. */
function held() {
  const until = join(folder, randomUUID());
  return { input: { log: ["start"], until }, release: () => writeFileSync(until, "") };
}

function openThreadStream(t, assistantId) {
  const thread = threads.stream({ assistantId });
  t.after(() => thread.close());
  return thread;
}

function scenario(name, body) {
  it(name, { timeout: 60_000 }, body);
}

describe("The JavaScript SDK", { concurrency: 4 }, () => {
  scenario("finds a graph's assistant, and reads its schemas and its drawing", async () => {
    const [found] = await assistants.search({ graphId: "steps", metadata: { created_by: "system" } });
    assert.equal((await assistants.get(found.assistant_id)).graph_id, "steps");

    const schemas = await assistants.getSchemas(found.assistant_id);
    assert.deepEqual(Object.keys(schemas.state_schema.properties), ["log", "until"]);
    assert.equal(schemas.context_schema.properties.tone.default, "plain");
    const { nodes } = await assistants.getGraph(found.assistant_id);
    assert.deepEqual(pluck(nodes, "id"), ["__start__", "first", "second", "__end__"]);
  });

  scenario("versions an assistant, and runs it with its context", async () => {
    const metadata = { mark: randomUUID() };
    const made = await assistants.create({ graphId: "steps", name: "Warm", context: { tone: "warm" }, metadata });
    const id = made.assistant_id;
    const tone = async () => (await runs.wait(null, id, START)).log[1];
    assert.deepEqual([made.name, made.version], ["Warm", 1]);
    assert.deepEqual(pluck(await assistants.search({ metadata }), "assistant_id"), [id]);
    assert.equal(await assistants.count({ metadata }), 1);
    assert.equal(await tone(), "first warm");

    assert.equal((await assistants.update(id, { context: { tone: "dry" } })).version, 2);
    assert.deepEqual(pluck(await assistants.getVersions(id), "version"), [2, 1]);
    assert.equal(await tone(), "first dry");
    // No run follows: `langgraph dev` goes back to the version, but keeps the newer context.
    assert.equal((await assistants.setLatest(id, 1)).version, 1);

    await assistants.delete(id);
    await rejectsWith(404, assistants.get(id));
  });

  scenario("pages through assistants", async () => {
    const metadata = { mark: randomUUID() };
    const made = await Promise.all([1, 2].map(() => assistants.create({ graphId: "steps", metadata })));
    const query = { metadata, limit: 1, includePagination: true };

    const first = await assistants.search(query);
    assert.equal(first.next, "1");
    const second = await assistants.search({ ...query, offset: Number(first.next) });
    assert.equal(second.next, null);
    const found = [...first.assistants, ...second.assistants];
    assert.deepEqual(pluck(found, "assistant_id").sort(), pluck(made, "assistant_id").sort());
    await Promise.all(made.map((each) => assistants.delete(each.assistant_id)));
  });

  scenario("creates, updates, finds and deletes a thread", async () => {
    const [threadId, metadata] = [randomUUID(), { mark: randomUUID() }];
    const made = await threads.create({ threadId, metadata });
    assert.deepEqual([made.thread_id, made.status], [threadId, "idle"]);
    assert.equal(await newThread({ threadId, ifExists: "do_nothing" }), threadId);

    const updated = await threads.update(threadId, { metadata: { topic: "refunds" } });
    assert.deepEqual([updated.metadata.mark, updated.metadata.topic], [metadata.mark, "refunds"]);
    assert.deepEqual(pluck(await threads.search({ metadata, status: "idle" }), "thread_id"), [threadId]);
    assert.equal(await threads.count({ metadata }), 1);

    await threads.delete(threadId);
    assert.deepEqual(await threads.search({ metadata }), []);
  });

  scenario("reads a thread's state and history, changes the state, and copies the thread", async () => {
    const id = await newThread();
    assert.deepEqual(await runs.wait(id, "steps", START), { log: LOG });
    const state = await threads.getState(id);
    assert.deepEqual([state.values, state.next], [{ log: LOG }, []]);

    const history = await threads.getHistory(id);
    assert.deepEqual(pluck(history, "next"), [[], ["second"], ["first"], ["__start__"]]);
    const earlier = history[1].checkpoint;
    assert.equal(state.parent_checkpoint.checkpoint_id, earlier.checkpoint_id);
    // These take different routes.
    for (const checkpoint of [earlier, earlier.checkpoint_id]) {
      assert.deepEqual((await threads.getState(id, checkpoint)).values.log, LOG.slice(0, 2));
    }

    const copy = await threads.copy(id);
    await threads.updateState(id, { values: { log: ["edited"] }, asNode: "second" });
    assert.deepEqual((await threads.getState(id)).values.log, [...LOG, "edited"]);
    assert.deepEqual((await threads.getState(copy.thread_id)).values.log, LOG);
  });

  scenario("creates a run and joins it", async () => {
    const id = await newThread();
    let announced;
    const onRunCreated = (ids) => (announced = ids);
    const { run_id } = await runs.create(id, "steps", { ...START, metadata: { by: "js" }, onRunCreated });
    assert.deepEqual(announced, { run_id, thread_id: id });

    assert.deepEqual(await runs.join(id, run_id), { log: LOG });
    const run = await runs.get(id, run_id);
    assert.deepEqual([run.status, run.metadata.by], ["success", "js"]);
    assert.deepEqual(pluck(await runs.list(id), "run_id"), [run_id]);
  });

  scenario("streams values, updates and custom events", async () => {
    const id = await newThread();
    let announced;
    const onRunCreated = (ids) => (announced = ids);
    const streamMode = ["values", "updates", "custom"];
    const events = await collect(runs.stream(id, "steps", { ...START, streamMode, onRunCreated }));

    assert.equal(events[0].event, "metadata");
    assert.deepEqual(announced, { run_id: events[0].data.run_id, thread_id: id });
    assert.deepEqual(pluck(dataOf(events, "values"), "log"), [LOG.slice(0, 1), LOG.slice(0, 2), LOG]);
    assert.deepEqual(dataOf(events, "updates"), [{ first: { log: ["first plain"] } }, { second: { log: ["second"] } }]);
    assert.deepEqual(dataOf(events, "custom"), [{ progress: 1 }]);
  });

  scenario("streams a reply's tokens and a tool's result", async () => {
    const id = await newThread();
    const streamMode = "messages-tuple";
    const tuples = dataOf(await collect(runs.stream(id, "chat", { ...say(prompts.tuples), streamMode })), "messages");
    const from = (node) => tuples.filter(([, about]) => about.langgraph_node === node).map(([message]) => message);

    assert.deepEqual(pluck(from("tools"), "content"), ["Order 7 has shipped."]);
    const tokens = from("model").filter(({ content }) => content);
    assert.ok(tokens.length > 1);
    assert.equal(pluck(tokens, "content").join(""), "It is on its way.");
    // A front end merges the tokens and the final state by this id.
    const reply = (await threads.getState(id)).values.messages.at(-1);
    assert.deepEqual([...new Set(pluck(tokens, "id"))], [reply.id]);
  });

  scenario("rejoins a resumable stream after the last event that it saw", async (t) => {
    const id = await newThread();
    const { input, release } = held();
    t.after(release);
    const connection = new AbortController();
    const options = { input, streamMode: "updates", streamResumable: true, onDisconnect: "continue" };
    const seen = [];
    for await (const event of runs.stream(id, "steps", { ...options, signal: connection.signal })) {
      seen.push(event);
      if (event.event === "updates") break;
    }
    connection.abort();
    const runId = seen[0].data.run_id;

    const rest = collect(runs.joinStream(id, runId, { lastEventId: seen.at(-1).id }));
    release();
    assert.deepEqual(dataOf(await rest, "updates"), [{ second: { log: ["second"] } }]);
    // After a reload, `useStream` asks for everything in this way.
    const all = await collect(runs.joinStream(id, runId, { lastEventId: "-1" }));
    assert.deepEqual(dataOf(all, "updates").flatMap(Object.keys), ["first", "second"]);
  });

  scenario("is refused a second run on a busy thread, and cancels the first", async (t) => {
    const id = await newThread();
    const { input, release } = held();
    t.after(release);
    const { run_id } = await runs.create(id, "steps", { input });
    await waitFor(async () => (await runs.get(id, run_id)).status === "running", t.signal);
    assert.equal((await threads.get(id)).status, "busy");
    await rejectsWith(409, runs.create(id, "steps", { ...START, multitaskStrategy: "reject" }));

    await runs.cancel(id, run_id, true);
    assert.equal((await runs.get(id, run_id)).status, "interrupted");
  });

  scenario("resumes from an interrupt", async () => {
    const id = await newThread();
    const { __interrupt__: asked } = await runs.wait(id, "asks", START);
    assert.deepEqual(pluck(asked, "value"), ["Which colour?"]);
    const thread = await threads.get(id);
    assert.equal(thread.status, "interrupted");
    assert.deepEqual(pluck(Object.values(thread.interrupts).flat(), "id"), [asked[0].id]);
    assert.deepEqual(pluck((await threads.getState(id)).tasks[0].interrupts, "id"), [asked[0].id]);

    const { log } = await runs.wait(id, "asks", { command: { resume: "blue" } });
    assert.deepEqual(log, ["start", "first plain", "blue", "second"]);
    assert.equal((await threads.get(id)).status, "idle");
  });

  scenario("hears of a graph's error", async () => {
    const failing = { input: { log: ["fail"] } };
    await assert.rejects(runs.wait(await newThread(), "steps", failing), /ValueError/);

    const id = await newThread();
    const events = await collect(runs.stream(id, "steps", failing));
    assert.deepEqual(pluck(dataOf(events, "error"), "error"), ["ValueError"]);
  });

  scenario("puts, finds and deletes items of the store", async () => {
    const root = randomUUID();
    const namespace = [root, "people"];
    await store.putItem(namespace, "ada", { likes: "tea" });
    await store.putItem(namespace, "bob", { likes: "coffee" });

    const item = await store.getItem(namespace, "ada");
    assert.deepEqual([item.namespace, item.key, item.value], [namespace, "ada", { likes: "tea" }]);
    assert.ok(Date.parse(item.createdAt) <= Date.parse(item.updatedAt));
    assert.deepEqual(pluck((await store.searchItems([root], { filter: { likes: "tea" } })).items, "key"), ["ada"]);
    assert.deepEqual((await store.listNamespaces({ prefix: [root] })).namespaces, [namespace]);

    await store.deleteItem(namespace, "ada");
    assert.deepEqual(pluck((await store.searchItems([root])).items, "key"), ["bob"]);
    assert.equal(await store.getItem(namespace, "ada"), null);
  });

  scenario("creates, finds, updates and deletes crons", async () => {
    const { assistant_id: assistantId } = await assistants.create({ graphId: "steps" });
    const threadId = await newThread();
    const alone = await crons.create(assistantId, { ...START, schedule: NEW_YEAR });
    const onThread = await crons.createForThread(threadId, assistantId, { ...START, schedule: NEW_YEAR });
    assert.ok(Date.parse(alone.next_run_date) > Date.now());
    assert.equal(await crons.count({ assistantId }), 2);
    assert.deepEqual(pluck(await crons.search({ threadId }), "cron_id"), [onThread.cron_id]);

    const updated = await crons.update(alone.cron_id, { schedule: "0 0 2 1 *", enabled: false });
    assert.deepEqual([updated.schedule, updated.enabled], ["0 0 2 1 *", false]);

    await crons.delete(alone.cron_id);
    await crons.delete(onThread.cron_id);
    assert.deepEqual(await crons.search({ assistantId }), []);
    await assistants.delete(assistantId);
  });

  scenario("gets the status of each kind of bad request", async () => {
    const threadId = await newThread();
    await rejectsWith(404, threads.get(randomUUID()));
    await rejectsWith(404, assistants.get(randomUUID()));
    await rejectsWith(404, runs.get(threadId, randomUUID()));
    await rejectsWith(404, runs.create(randomUUID(), "steps", START));
    await rejectsWith(404, collect(runs.stream(randomUUID(), "steps", START)));
    await rejectsWith(409, threads.create({ threadId }));
    await rejectsWith(422, threads.get("not-a-uuid"));
    await rejectsWith(422, runs.create(threadId, "steps", { ...START, multitaskStrategy: "shove" }));
    await rejectsWith(422, runs.create(threadId, "no_such_graph", START));
  });

  scenario("follows a thread stream's messages, tool calls and output", async (t) => {
    const thread = openThreadStream(t, "chat");
    const { messages, toolCalls } = thread;
    const { run_id } = await thread.run.start(say(prompts.threadStream));

    const replies = [];
    for await (const message of messages) replies.push(await collect(message.text));
    assert.equal(replies.at(-1).join(""), "It is on its way.");
    assert.ok(replies.at(-1).length > 1);

    // The SDK yields a call when it starts, and again when it ends.
    const calls = [...new Map((await collect(toolCalls)).map((each) => [each.callId, each])).values()];
    assert.deepEqual(calls.map(({ name, input }) => [name, input]), [["lookup", { order: "7" }]]);
    assert.match(JSON.stringify(await calls[0].output), /Order 7 has shipped\./);

    const output = await thread.output;
    assert.deepEqual(pluck(output.messages, "type"), ["human", "ai", "tool", "ai"]);
    assert.equal(output.messages.at(-1).text, "It is on its way.");
    assert.deepEqual(pluck(await runs.list(thread.threadId), "run_id"), [run_id]);
  });

  // The store behind `useStream` on the thread-stream protocol. Only the console takes a reply back.
  it("drops a reply that is tried again", { timeout: 60_000, skip: !prompts.retried }, async (t) => {
    const controller = new StreamController({ client, assistantId: "picky" });
    t.after(() => controller.dispose());
    const texts = () => pluck(controller.rootStore.getSnapshot().messages, "text");
    const submitted = controller.submit(say(prompts.retried).input);
    await waitFor(() => texts().some((text) => text.startsWith("Bad")), t.signal);
    writeFileSync(join(folder, "seen"), "");
    await submitted;
    await waitFor(() => texts().includes("A good one"), t.signal);
    assert.deepEqual(texts(), [prompts.retried, "A good one"]);
    assert.equal(controller.rootStore.getSnapshot().error, undefined);
  });

  scenario("responds to an interrupt on a thread stream", async (t) => {
    const thread = openThreadStream(t, "careful");
    const lifecycle = [];
    thread.onEvent(({ method, params }) => {
      if (method === "lifecycle" && !params.namespace.length) lifecycle.push(params.data.event);
    });
    await thread.run.start(say(prompts.interrupt));
    await waitFor(() => thread.interrupted && thread.interrupts.length, t.signal);
    const [{ interruptId, namespace, payload }] = thread.interrupts;
    assert.deepEqual(pluck(payload.action_requests, "args"), [{ order }]);

    const response = { decisions: [{ type: "approve" }] };
    await thread.input.respond({ interrupt_id: interruptId, namespace, response });
    await waitFor(() => lifecycle.includes("completed") || lifecycle.includes("failed"), t.signal);
    assert.deepEqual([lifecycle.at(-1), thread.interrupted], ["completed", false]);
    // On this protocol, LangGraph's server keeps a model's reply as content blocks.
    const reply = (await threads.getState(thread.threadId)).values.messages.at(-1);
    assert.equal(reply.content[0].text ?? reply.content, "It is refunded.");
  });
});
