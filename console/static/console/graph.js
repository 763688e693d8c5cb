// Draws a graph, and lights the path that a task took through it.

import { Graph, layout } from "./vendor/dagre-3.1.5/dagre.esm.js";

const SMALLEST_SCALE = 0.75; // Below this the names cannot be read, so the drawing scrolls.
const LONGEST_NAME = 36;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");

export const edgeName = (from, to) => JSON.stringify([from, to]);

function add(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

// Nodes go by number: the library would trip over one named "constructor".
function laidOut(box, { nodes, edges }, rankdir) {
  const graph = new Graph().setGraph({ rankdir, nodesep: 18, ranksep: 36, edgesep: 16, marginx: 8, marginy: 8 });
  ruler.font = `500 13px ${getComputedStyle(box).fontFamily}`;
  nodes.forEach((name, number) => {
    const full = [...(name === "__start__" ? box.dataset.start : name === "__end__" ? box.dataset.end : name)];
    const text = full.length > LONGEST_NAME ? `${full.slice(0, LONGEST_NAME - 1).join("")}…` : full.join("");
    graph.setNode(`${number}`, { name, text, width: ruler.measureText(text).width + 26, height: 30 });
  });
  for (const [from, to, conditional] of edges) {
    graph.setEdge(`${nodes.indexOf(from)}`, `${nodes.indexOf(to)}`, { id: edgeName(from, to), conditional });
  }
  layout(graph);
  const { width, height } = graph.graph();
  const tallest = parseFloat(getComputedStyle(box).maxHeight);
  return { graph, width, height, scale: Math.min(1, (box.clientWidth - 18) / width, (tallest - 18) / height) };
}

function curve([first, ...rest]) {
  const last = rest.pop();
  const bends = rest.map((point, at) => {
    const next = rest[at + 1];
    const end = next ? { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 } : last;
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });
  return `M${first.x},${first.y} ${bends.join(" ") || `L${last.x},${last.y}`}`;
}

// Gives the function that lights it.
export function draw(box, drawing) {
  box.replaceChildren();
  box.hidden = !drawing.nodes.length;
  if (box.hidden) return () => {};
  const [across, down] = ["LR", "TB"].map((direction) => laidOut(box, drawing, direction));
  const { graph, width, height, scale: fitted } = down.scale > across.scale ? down : across;
  const scale = Math.max(fitted, SMALLEST_SCALE);
  const svg = add(box, "svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale });
  for (const id of ["arrow", "arrow-taken"]) {
    const size = { markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
    add(add(svg, "marker", { id, ...size, refX: 7, refY: 4, orient: "auto" }), "path", { d: "M0,0 8,4 0,8z" });
  }
  const edges = new Map();
  for (const { id, points, conditional } of graph.edges().map((edge) => graph.edge(edge))) {
    const style = conditional ? "edge conditional" : "edge";
    edges.set(id, add(svg, "path", { d: curve([...points]), class: style, "data-edge": id }));
  }
  const nodes = new Map();
  for (const { name, text, x, y, width, height } of graph.nodes().map((node) => graph.node(node))) {
    const group = add(svg, "g", { class: "vertex", transform: `translate(${x},${y})`, "data-node": name });
    const terminal = name === "__start__" || name === "__end__";
    add(group, "rect", { x: -width / 2, y: -height / 2, width, height, rx: terminal ? 15 : 6 });
    add(group, "text").textContent = text;
    add(group, "title").textContent = name;
    nodes.set(name, { group, x, y });
  }

  return ({ current, visited, taken }) => {
    for (const [id, path] of edges) path.classList.toggle("taken", taken.has(id));
    for (const [name, { group }] of nodes) {
      group.classList.toggle("visited", visited.has(name));
      group.classList.toggle("current", name === current);
    }
    const at = nodes.get(current);
    if (at && fitted < scale) box.scrollTo(at.x * scale - box.clientWidth / 2, at.y * scale - box.clientHeight / 2);
  };
}
