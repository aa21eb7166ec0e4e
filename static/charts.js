// Draws every figure.chart from the JSON at its data-source, and lets people move about in it.
import { configure } from "./charts/configure.js";

const cache = new Map();
const asked = () => new URLSearchParams(location.search);
const isSteered = (figure) => "steered" in figure.parentElement.dataset;
const figures = () => [...document.querySelectorAll("figure.chart")];

function source(figure) {
  const url = new URL(figure.dataset.source, location);
  const wanted = isSteered(figure) ? asked() : new URLSearchParams(figure.dataset.zoom);
  for (const key of ["from", "to", "y"]) if (wanted.get(key)) url.searchParams.set(key, wanted.get(key));
  return url.href;
}

async function draw(figure) {
  const url = source(figure);
  const status = figure.querySelector(".status");
  if (!cache.has(url)) cache.set(url, fetch(url).then((answer) => answer.json()));
  const data = await cache.get(url).catch(() => void cache.delete(url));
  if (!figure.isConnected || url !== source(figure)) return;
  const canvas = figure.querySelector("canvas");
  Chart.getChart(canvas)?.destroy();
  status.textContent = describe(data);
  if (!data) return;
  const byDate = isSteered(figure) && asked().get("x") === "date";
  const chart = new Chart(canvas, configure(data, { byDate, proposed: Number(figure.dataset.proposed) }));
  listen(figure, chart, data);
  chart.commits = data.commits;
  markPinned(figure);
  figure.dataset.drawn = "";
}

function describe(data) {
  if (!data) return "Could not be loaded";
  const count = Math.max(0, ...data.lines.map((line) => line.count));
  if (!data.lines.length) return "The reference has no such series";
  if (!count) return "No point in this range";
  const thinned = data.lines.some((line) => line.x.length < line.count);
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} point${count > 1 ? "s" : ""}${thinned ? ", thinned with their extremes kept" : ""}`;
}

function remember(figure, changes) {
  const query = asked();
  for (const [key, value] of Object.entries(changes)) value ? query.set(key, value) : query.delete(key);
  return `${location.pathname}?${query}#chart-${figures().indexOf(figure) + 1}`;
}

function zoom(figure, from, to) {
  if (to - from < 2) return;
  const range = { from: Math.max(1, Math.round(from)), to: Math.round(to) };
  if (isSteered(figure)) return location.assign(remember(figure, range));
  figure.dataset.zoom = new URLSearchParams(range);
  draw(figure);
}

function markPinned(figure) {
  const chart = Chart.getChart(figure.querySelector("canvas"));
  const { sha } = figure.querySelector(".point").dataset;
  if (!chart || !sha) return;
  const [position] = Object.entries(chart.commits).find(([, [own]]) => sha.startsWith(own) || own.startsWith(sha)) ?? [];
  chart.pinned = Number(position);
  chart.draw();
}

async function pin(figure, sha) {
  if (isSteered(figure)) history.replaceState(null, "", remember(figure, { at: sha }));
  const target = figure.querySelector(".point");
  target.dataset.sha = sha;
  markPinned(figure);
  const html = await fetch(`${figure.parentElement.dataset.commits}${sha}/`).then((answer) => answer.text(), () => "");
  const links = new DOMParser().parseFromString(html, "text/html").getElementById("commit-links");
  if (target.dataset.sha !== sha) return;
  target.replaceChildren(links ?? "Could not be loaded");
  target.scrollIntoView({ block: "nearest" });
}

function listen(figure, chart, data) {
  const { canvas } = chart;
  const first = chart.data.datasets.findIndex((set) => set.isLine && set.data.length);
  if (first < 0) return;
  const points = chart.data.datasets[first].data;
  const everything = chart.data.datasets.filter((set) => set.isLine).flatMap((set) => set.data);
  const nearest = (pixel) => {
    const x = chart.scales.x.getValueForPixel(pixel);
    return everything.reduce((best, each) => (Math.abs(each.x - x) < Math.abs(best.x - x) ? each : best));
  };
  let start = null;
  canvas.onpointerdown = (event) => (start = event.offsetX);
  canvas.onpointerleave = canvas.onpointercancel = () => select((start = null));
  canvas.onpointermove = (event) => start !== null && select([start, event.offsetX]);
  canvas.onpointerup = (event) => {
    if (start === null) return;
    const ends = [start, event.offsetX].map((pixel) => nearest(pixel).position).sort((a, b) => a - b);
    const dragged = Math.abs(event.offsetX - start) > 8;
    select((start = null));
    if (dragged) return zoom(figure, ...ends);
    if (event.offsetY > chart.chartArea.bottom) return; // the legend
    const hovered = chart.tooltip.dataPoints?.[0]?.raw;
    const commit = data.commits[(chart.tooltip.opacity && hovered ? hovered : nearest(event.offsetX)).position];
    if (commit) pin(figure, commit[0]);
  };
  function select(span) {
    chart.selection = span;
    chart.draw();
  }

  let place = points.length - 1;
  canvas.onkeydown = (event) => {
    const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };
    const width = points.at(-1).position - points[0].position;
    const reach = { "+": width / 4, "-": width + 2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") return pin(figure, data.commits[points[place].position][0]);
    if (reach) return zoom(figure, points[place].position - reach, points[place].position + reach);
    if (!(event.key in moves)) return;
    event.preventDefault();
    place = Math.max(0, Math.min(points.length - 1, place + moves[event.key]));
    chart.tooltip.setActiveElements([{ datasetIndex: first, index: place }], { x: 0, y: 0 });
    chart.update();
  };
}

function drawAll(selector = "*") {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
  figures().filter((figure) => figure.matches(selector)).forEach(draw);
}

drawAll();
const named = figures()[location.hash.match(/^#chart-(\d+)$/)?.[1] - 1];
const chosen = named ?? figures()[0];
named?.querySelector("canvas").focus();
if (chosen && isSteered(chosen) && /^[0-9a-f]+$/.test(asked().get("at") ?? "")) pin(chosen, asked().get("at"));
document.addEventListener("paceline:updated", () => drawAll(":not([data-drawn])"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll());
