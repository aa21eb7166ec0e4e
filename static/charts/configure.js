// Turns the server's chart data into a Chart.js configuration.
const UNITS = {
  s: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  B: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
};
const MULTIPLES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]];
const SHAPES = ["circle", "rect", "triangle", "rectRot", "star", "crossRot"];
const MARKS = {
  alert: { tone: "--bad", pointStyle: "triangle", rotation: 180 },
  machine: { tone: "--unsure", pointStyle: "rectRot" },
  step: { tone: "--quiet", pointStyle: "circle" },
};
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const day = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);

function spell(value, unit) {
  if (unit === "pass") return { 0: "fail", 1: "pass" }[value] ?? "";
  const scales = UNITS[unit] ?? [[1, unit]];
  const [scale, name] = scales.find(([size]) => value >= size) ?? scales.at(-1);
  const [size, prefix] = MULTIPLES.find(([least]) => value / scale >= least * 10) ?? [1, ""];
  return value ? `${Number((value / scale / size).toPrecision(4))}${prefix} ${name}` : "0";
}

// Every line of a chart has a colour of its own, and a reference's is dashed as well.
function lineSets(line, rank, xOf, alone) {
  const tone = colour(line.reference && alone ? "--reference" : `--line-${rank}`);
  const dashes = line.reference && !alone ? [6, 3] : [];
  const data = line.x.map((position, place) => ({ x: xOf(position), y: line.y[place], position }));
  const hollow = colour("--page");
  const imported = new Set(line.imported);
  // Joining each bucket's extremes would draw a zigzag, so a thinned line is its level among dots.
  const thinned = data.length < line.count;
  const radius = thinned ? 1.3 : data.length > 150 ? (imported.size ? 1.5 : 0) : data.length > 40 ? 2 : 3.5;
  const edge = (sign, fill) => ({
    data: data.map(({ x }, place) => ({ x, y: line.level[place] * (1 + sign * line.noise) })),
    backgroundColor: `${tone}26`, borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, fill, order: 2,
  });
  const crosses = (part) => line.segment[part.p0DataIndex] !== line.segment[part.p1DataIndex];
  return [
    {
      label: line.label, data, isLine: true, order: 1, showLine: !thinned,
      borderColor: tone, backgroundColor: tone, borderWidth: data.length > 150 ? 1 : 1.5,
      borderDash: dashes,
      pointStyle: SHAPES[rank % SHAPES.length], pointRadius: radius,
      pointBorderWidth: thinned && !imported.size ? 0 : 1,
      pointBackgroundColor: imported.size ? data.map((_, place) => (imported.has(place) ? hollow : tone)) : tone,
      segment: new Set(line.segment).size > 1 ? { borderDash: (part) => (crosses(part) ? [3, 3] : undefined) } : undefined,
    },
    ...(thinned ? [{ ...edge(0, false), borderColor: tone, borderWidth: 1.5, borderDash: dashes }] : []),
    ...(line.noise && alone && data.length >= 8 ? [edge(1, "+1"), edge(-1, false)] : []),
  ];
}

const overlays = {
  id: "overlays",
  beforeDatasetsDraw({ ctx, chartArea, data, scales, selection }) {
    const height = chartArea.bottom - chartArea.top;
    for (const set of data.datasets.filter((each) => each.isMark && each.data.length <= 12)) {
      ctx.fillStyle = `${set.backgroundColor}55`;
      for (const mark of set.data) ctx.fillRect(scales.x.getPixelForValue(mark.x) - 0.5, chartArea.top, 1, height);
    }
    ctx.fillStyle = `${colour("--accent")}33`;
    if (selection) ctx.fillRect(selection[0], chartArea.top, selection[1] - selection[0], height);
  },
  // The pinned commit gets a ring around its point in each line.
  afterDatasetsDraw({ ctx, data, scales, pinned }) {
    ctx.save();
    Object.assign(ctx, { strokeStyle: colour("--ink"), lineWidth: 2 });
    for (const { x, y, position } of data.datasets.filter((set) => set.isLine).flatMap((set) => set.data)) {
      if (position !== pinned) continue;
      ctx.beginPath();
      ctx.arc(scales.x.getPixelForValue(x), scales.y.getPixelForValue(y), 7, 0, 2 * Math.PI);
      ctx.stroke();
    }
    ctx.restore();
  },
};

// The nearest point that has something to say; the band's edges have not.
Chart.Interaction.modes.telling = (chart, event) => {
  const { x, y } = Chart.helpers.getRelativePosition(event, chart);
  const points = chart.getSortedVisibleDatasetMetas()
    .filter((meta) => chart.data.datasets[meta.index].label)
    .flatMap((meta) => meta.data.map((element, index) => ({ element, index, datasetIndex: meta.index })));
  const distance = ({ element }) => Math.hypot(element.x - x, element.y - y);
  return points.length ? [points.reduce((best, each) => (distance(each) < distance(best) ? each : best))] : [];
};

export function configure({ unit, lines, marks, commits }, { byDate, proposed }) {
  const xOf = (position) => (byDate ? (commits[position]?.[1] ?? NaN) : position);
  const alone = lines.filter((line) => !line.reference).length <= 1 && lines.length <= 2;
  const datasets = lines.flatMap((line, rank) => lineSets(line, rank, xOf, alone));
  for (const [kind, { tone, ...look }] of Object.entries(MARKS)) {
    const data = marks.filter((mark) => mark.kind === kind).map(({ x, text }) => ({ x: xOf(x), y: 0.97, position: x, text }));
    const paint = { backgroundColor: colour(tone), borderColor: colour(tone), pointRadius: kind === "step" ? 3 : 5 };
    if (data.length) datasets.push({ label: kind, data, isMark: true, showLine: false, yAxisID: "marks", ...paint, ...look });
  }
  const positions = lines.flatMap((line) => line.x);
  const [first, last] = [Math.min(...positions), Math.max(...positions)];
  if (proposed) {
    const data = [{ x: last + Math.max(1, (last - first) / 30), y: proposed, text: `This pull request: ${spell(proposed, unit)}` }];
    const tone = colour("--proposed");
    datasets.push({ label: "This pull request", data, borderColor: tone, backgroundColor: tone, pointStyle: "triangle", pointRadius: 7 });
  }
  const grid = { color: colour("--line") };
  const known = Object.keys(commits).map(Number);
  const nameOf = (x) => commits[known.reduce((best, each) => (Math.abs(each - x) < Math.abs(best - x) ? each : best), Infinity)];
  const tick = (x) => (byDate ? day(x) : x < first || x > last ? "" : (nameOf(x)?.[0].slice(0, 7) ?? ""));
  const values = [...lines.flatMap((line) => line.y), ...(proposed ? [proposed] : [])];
  const isWide = Math.min(...values) < 0.15 * Math.max(...values);
  Chart.defaults.color = colour("--quiet");
  return {
    type: "line",
    data: { datasets },
    plugins: [overlays],
    options: {
      animation: false,
      parsing: false,
      spanGaps: true,
      maintainAspectRatio: false,
      interaction: { mode: "telling" },
      scales: {
        x: {
          type: "linear", bounds: "data", offset: positions.length < 100, grid,
          afterBuildTicks: (axis) => positions.length > 20 && (axis.ticks = axis.ticks.slice(1, -1)),
          ticks: { precision: 0, maxRotation: 0, autoSkipPadding: 20, callback: tick },
        },
        y: {
          grace: "12%", grid,
          // Overlaid cases of other sizes would lie flat on a linear axis.
          ...(isWide && (alone || values.includes(0) ? { min: 0 } : { type: "logarithmic", title: { display: true, text: "logarithmic" } })),
          ticks: { maxTicksLimit: 7, callback: (value) => (value < 0 ? "" : spell(value, unit)) },
        },
        marks: { axis: "y", type: "linear", display: false, min: 0, max: 1 },
      },
      plugins: {
        legend: {
          position: "bottom",
          onClick: null,
          labels: { usePointStyle: alone, boxHeight: alone ? 7 : 0, boxWidth: 28, sort: (a, b) => a.datasetIndex - b.datasetIndex, filter: (item) => item.text && !datasets[item.datasetIndex].isMark },
        },
        tooltip: {
          callbacks: {
            title: ([{ raw }]) => {
              const [sha, at, subject] = commits[raw.position] ?? [];
              return sha ? [`${sha.slice(0, 7)} · ${day(at)}`, subject] : "";
            },
            label: ({ raw, dataset }) => raw.text ?? `${dataset.label}: ${spell(raw.y, unit)}`,
          },
        },
      },
    },
  };
}
