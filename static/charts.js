// Draws every figure.chart from the JSON inside it.
(() => {
  const UNITS = {
    time: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
    memory: [[2 ** 30, "GiB"], [2 ** 20, "MiB"]],
  };
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

  function spell(value, metric) {
    if (value === 0) return "0";
    const [scale, unit] = UNITS[metric].find(([size]) => value >= size) ?? UNITS[metric].at(-1);
    return `${Number((value / scale).toPrecision(4))} ${unit}`;
  }

  function datasets({ lines, proposed }) {
    const sets = Object.entries(lines).map(([label, data], index) => {
      const tone = colour(index === 0 ? "--accent" : "--reference");
      const crossesSegments = (part) => data[part.p0DataIndex].segment !== data[part.p1DataIndex].segment;
      return {
        label,
        data,
        borderColor: tone,
        backgroundColor: tone,
        borderWidth: 2,
        pointStyle: index === 0 ? "circle" : "rect",
        pointRadius: data.length > 80 ? 1.5 : 3.5,
        segment: { borderDash: (part) => (crossesSegments(part) ? [4, 4] : undefined) },
      };
    });
    if (proposed) {
      const last = Math.max(0, ...sets.flatMap((set) => set.data.map((point) => point.x)));
      sets.push({
        label: "This pull request",
        data: [{ ...proposed, x: last + 1 }],
        borderColor: colour("--proposed"),
        backgroundColor: colour("--proposed"),
        pointStyle: "triangle",
        pointRadius: 7,
      });
    }
    return sets.filter((set) => set.data.length);
  }

  function draw(figure) {
    const chart = JSON.parse(figure.querySelector("script").textContent);
    const sets = datasets(chart);
    const commits = new Map(sets.flatMap((set) => set.data.map((point) => [point.x, point.commit])));
    const values = sets.flatMap((set) => set.data.map((point) => point.y));
    const grid = { color: colour("--line") };
    return new Chart(figure.querySelector("canvas"), {
      type: "line",
      data: { datasets: sets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "nearest", intersect: false },
        onClick(_event, [hit]) {
          const url = hit && sets[hit.datasetIndex].data[hit.index].url;
          if (url) location.assign(url);
        },
        scales: {
          x: {
            type: "linear",
            offset: true,
            grid,
            ticks: { precision: 0, maxRotation: 0, callback: (place) => commits.get(place) ?? "" },
          },
          y: {
            grace: "15%",
            grid,
            min: Math.min(...values) < 0.15 * Math.max(...values) ? 0 : undefined,
            ticks: { callback: (value) => (value < 0 ? "" : spell(value, chart.metric)) },
          },
        },
        plugins: {
          legend: { position: "bottom", labels: { usePointStyle: true, boxHeight: 7 } },
          tooltip: {
            callbacks: {
              title: ([item]) => `${item.raw.commit} ${item.raw.subject}`,
              label: (item) => `${item.dataset.label}: ${spell(item.raw.y, chart.metric)}`,
            },
          },
        },
      },
    });
  }

  let drawn = [];
  function drawAll() {
    Chart.defaults.color = colour("--quiet");
    drawn.forEach((chart) => chart.destroy());
    drawn = [...document.querySelectorAll("figure.chart")].map(draw);
  }
  drawAll();
  document.addEventListener("paceline:updated", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
})();
