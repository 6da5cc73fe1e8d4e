// The four charts. Chart.js draws on canvas, so no name given to it is ever read as HTML.
import { short } from "./figures.js";

export const secondsShown = 300;
const palette = ["blue", "orange", "violet", "green", "amber", "red", "quiet"];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const clock = (time, seconds) =>
  new Date(time).toLocaleTimeString([], { hourCycle: "h23", hour: "2-digit", minute: "2-digit", second: seconds });

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Object.assign(Chart.defaults.interaction, { mode: "index", intersect: false });
Object.assign(Chart.defaults.font, { family: "system-ui, sans-serif", size: 11 });
Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 10, boxHeight: 2 });

function draw(id, type, datasets, { x, y, labels, title }) {
  const chart = Chart.getChart(id) ?? new Chart(id, { type });
  const ticks = { color: colour("quiet"), maxRotation: 0, maxTicksLimit: 6 };
  // The objects are kept, so that a line which was hidden by a click stays hidden.
  chart.data.datasets = datasets.map((set) =>
    Object.assign(chart.data.datasets.find(({ label }) => label === set.label) ?? {}, set));
  chart.data.labels = labels;
  chart.options = {
    color: colour("quiet"),
    plugins: { tooltip: { callbacks: title ? { title } : {} } },
    scales: {
      x: { ...x, grid: { display: false }, ticks: { ...ticks, ...x.ticks } },
      y: {
        beginAtZero: true, suggestedMax: 1, ...y,
        grid: { color: colour("line"), drawBorder: false }, ticks: { ...ticks, callback: short, ...y.ticks },
      },
    },
  };
  chart.update();
}

// Each of `lines` is [label, colour, pick, style].
function drawLines(id, history, lines, y = {}) {
  const end = history.at(-1).time;
  const span = Math.max(30, Math.ceil((end - history[0].time) / 30000) * 30);
  const datasets = lines.map(([label, name, pick, style]) => ({
    label, borderColor: colour(name), backgroundColor: `${colour(name)}22`, borderWidth: 2, pointRadius: 0, clip: 2,
    data: history.map((moment) => ({ x: (moment.time - end) / 1000, y: pick(moment) ?? null })), ...style,
  }));
  draw(id, "line", datasets.filter(({ data }) => data.some((point) => point.y !== null)), {
    x: { type: "linear", min: -span, max: 0, ticks: { stepSize: span / 3, callback: (ago) => (ago ? `${ago} s` : "now") } },
    y, title: ([item]) => clock(end + item.parsed.x * 1000, "2-digit"),
  });
}

export function drawHistory(history, originName) {
  const [filled, dashed] = [{ fill: true }, { borderDash: [5, 4], borderWidth: 1.5, stepped: true }];
  const origin = (name) => (moment) => moment.origins.get(originName)?.[name];
  drawLines("traffic", history, [
    ["Reads", "blue", (moment) => moment.all.reads, filled],
    ["Origin queries", "orange", (moment) => moment.all.queries, filled],
    ["max_rate", "red", (moment) => moment.rateBudget, dashed],
  ]);
  drawLines("budget", history, [
    ["Running", "orange", origin("running"), filled],
    ["Allowed now", "red", origin("limit"), dashed],
    ["This node's share", "quiet", origin("concurrency"), dashed],
  ], { grace: "10%", ticks: { precision: 0 } });
  drawLines("hits", history, [
    ["Hits", "green", (moment) => moment.all.hitShare, filled],
    ["Degraded", "amber", (moment) => moment.all.degradedShare],
    ["Unanswered", "red", (moment) => moment.all.unansweredShare],
  ], { max: 100, ticks: { stepSize: 25, callback: (share) => `${share}%` } });
}

// Sixty bars from now on, with the smaller prefixes taken together.
export function drawForecast(audit, now, minutesShown) {
  const step = minutesShown / 60;
  const first = audit ? Math.floor((now - audit.started_unix_ms) / 60000) : 0;
  const start = audit ? audit.started_unix_ms + first * 60000 : now;
  const datasets = [];
  for (const [rank, { prefix, per_minute: points }] of (audit?.prefixes ?? []).entries()) {
    const index = Math.min(rank, palette.length - 1);
    const label = index === palette.length - 1 || prefix === "" ? "other keys" : `${prefix}*`;
    datasets[index] ??= { label, backgroundColor: colour(palette[index]), data: Array(60).fill(0) };
    for (const [minute, keys] of points) {
      const bar = Math.floor((minute - first) / step);
      if (bar >= 0 && bar < 60) datasets[index].data[bar] += keys;
    }
  }
  draw("forecast", "bar", datasets, {
    labels: Array.from({ length: 60 }, (_, bar) => clock(start + bar * step * 60000)),
    x: { stacked: true, ticks: { maxTicksLimit: 12 } }, y: { stacked: true, ticks: { precision: 0 } },
  });
}
