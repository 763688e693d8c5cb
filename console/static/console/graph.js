// Draws a graph, and highlights the path that a task took through it.

import { Graph, layout } from "./vendor/dagre-3.1.5/dagre.esm.js";

const MIN_SCALE = 0.75; // Below this the names cannot be read, so the drawing scrolls.
const MAX_NAME_LENGTH = 36;
const textMeasurer = new OffscreenCanvas(1, 1).getContext("2d");

export const edgeName = (from, to) => JSON.stringify([from, to]);

function addSvgElement(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

// Nodes are keyed by index: dagre breaks on a node named "constructor".
function layOutGraph(box, { nodes, edges }, rankdir) {
  const graph = new Graph().setGraph({ rankdir, nodesep: 18, ranksep: 36, edgesep: 16, marginx: 8, marginy: 8 });
  textMeasurer.font = `500 13px ${getComputedStyle(box).fontFamily}`;
  nodes.forEach((name, number) => {
    const full = [...(name === "__start__" ? box.dataset.start : name === "__end__" ? box.dataset.end : name)];
    const text = full.length > MAX_NAME_LENGTH ? `${full.slice(0, MAX_NAME_LENGTH - 1).join("")}…` : full.join("");
    graph.setNode(`${number}`, { name, text, width: textMeasurer.measureText(text).width + 26, height: 30 });
  });
  for (const [from, to, conditional] of edges) {
    graph.setEdge(`${nodes.indexOf(from)}`, `${nodes.indexOf(to)}`, { id: edgeName(from, to), conditional });
  }
  layout(graph);
  const { width, height } = graph.graph();
  const maxHeight = parseFloat(getComputedStyle(box).maxHeight);
  return { graph, width, height, scale: Math.min(1, (box.clientWidth - 18) / width, (maxHeight - 18) / height) };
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

// Returns a function that highlights a path.
export function draw(box, drawing) {
  box.replaceChildren();
  box.hidden = !drawing.nodes.length;
  if (box.hidden) return () => {};
  const [across, down] = ["LR", "TB"].map((direction) => layOutGraph(box, drawing, direction));
  const { graph, width, height, scale: fitted } = down.scale > across.scale ? down : across;
  const scale = Math.max(fitted, MIN_SCALE);
  const svg = addSvgElement(box, "svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale });
  for (const id of ["arrow", "arrow-taken"]) {
    const size = { markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse" };
    addSvgElement(addSvgElement(svg, "marker", { id, ...size, refX: 7, refY: 4, orient: "auto" }), "path", { d: "M0,0 8,4 0,8z" });
  }
  const edges = new Map();
  for (const { id, points, conditional } of graph.edges().map((edge) => graph.edge(edge))) {
    const style = conditional ? "edge conditional" : "edge";
    edges.set(id, addSvgElement(svg, "path", { d: curve([...points]), class: style, "data-edge": id }));
  }
  const nodes = new Map();
  for (const { name, text, x, y, width, height } of graph.nodes().map((node) => graph.node(node))) {
    const group = addSvgElement(svg, "g", { class: "vertex", transform: `translate(${x},${y})`, "data-node": name });
    const terminal = name === "__start__" || name === "__end__";
    addSvgElement(group, "rect", { x: -width / 2, y: -height / 2, width, height, rx: terminal ? 15 : 6 });
    addSvgElement(group, "text").textContent = text;
    addSvgElement(group, "title").textContent = name;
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
