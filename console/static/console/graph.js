// Draws a graph, and highlights the path that a task took through it.

import { Graph, layout } from "./vendor/dagre-3.1.5/dagre.esm.js";

const READABLE_SCALE = 0.75;
const USUAL_HEIGHT = 262;
const MAX_HEIGHT = 362; // Inside the padding of its box in playback.css.
const MAX_NAME_LENGTH = 44;
const textMeasurer = new OffscreenCanvas(1, 1).getContext("2d");

export const edgeName = (from, to) => JSON.stringify([from, to]);

function addSvgElement(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

// Nodes are keyed by index: dagre breaks on a node named "constructor".
function layOutGraph(box, { nodes, names, edges }, rankdir) {
  const graph = new Graph().setGraph({ rankdir, nodesep: 18, ranksep: rankdir === "TB" ? 22 : 30, edgesep: 16, marginx: 4, marginy: 4 });
  textMeasurer.font = `500 13px ${getComputedStyle(box).fontFamily}`;
  nodes.forEach((name, number) => {
    const full = [...(name === "__start__" ? box.dataset.start : name === "__end__" ? box.dataset.end : names[number])];
    const text = full.length > MAX_NAME_LENGTH ? `${full.slice(0, MAX_NAME_LENGTH - 1).join("")}…` : full.join("");
    graph.setNode(`${number}`, { name, text, width: textMeasurer.measureText(text).width + 26, height: 28 });
  });
  for (const [from, to, conditional] of edges) {
    graph.setEdge(`${nodes.indexOf(from)}`, `${nodes.indexOf(to)}`, { id: edgeName(from, to), conditional });
  }
  layout(graph);
  const { width, height } = graph.graph();
  // The whole graph always shows. Its box grows only as far as that keeps the names readable.
  const byHeight = Math.max(USUAL_HEIGHT / height, Math.min(READABLE_SCALE, MAX_HEIGHT / height));
  return { graph, width, height, scale: Math.min(1, (box.clientWidth - 18) / width, byHeight) };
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
export function draw(box, zoom, drawing) {
  box.replaceChildren();
  box.hidden = !drawing.nodes.length;
  if (box.hidden) return () => {};
  const [across, down] = ["LR", "TB"].map((direction) => layOutGraph(box, drawing, direction));
  const { graph, width, height, scale } = down.scale > across.scale ? down : across;
  const svg = addSvgElement(box, "svg", { viewBox: `0 0 ${width} ${height}`, width: width * scale, height: height * scale });
  svg.style.setProperty("--width", `${width}px`);
  zoom.hidden = scale >= READABLE_SCALE && !box.matches(".enlarged");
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
    addSvgElement(group, "rect", { x: -width / 2, y: -height / 2, width, height, rx: terminal ? 14 : 6 });
    addSvgElement(group, "text").textContent = text;
    addSvgElement(group, "title").textContent = name;
    nodes.set(name, { group, x, y });
  }

  let at;
  const follow = () => at && box.scrollTo(at.x - box.clientWidth / 2, at.y - box.clientHeight / 2);
  zoom.onclick = () => {
    zoom.ariaPressed = box.classList.toggle("enlarged");
    follow();
  };

  return ({ current, visited, taken }) => {
    for (const [id, path] of edges) path.classList.toggle("taken", taken.has(id));
    for (const [name, { group }] of nodes) {
      group.classList.toggle("visited", visited.has(name));
      group.classList.toggle("current", name === current);
    }
    at = nodes.get(current);
    follow();
  };
}
