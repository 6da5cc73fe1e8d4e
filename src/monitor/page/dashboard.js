// Polls the daemon and fills the page. Whatever comes from the daemon goes in as text, never as markup.
import { drawForecast, drawHistory, secondsShown } from "./charts.js";
import { compare, count, duration, percent, plural, size, states } from "./figures.js";

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
let status = null;
let history = [];
let audit = null;
let forecastAskedAt = -Infinity;

function element(tag, textContent, className = "") {
  return Object.assign(document.createElement(tag), { textContent, className });
}

// Leaves what has not changed alone, so that it can be selected and copied.
function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (child.tagName === "TR") fill(old, [...child.children]);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

// Each of `columns` is [heading, class, pick], where pick gives the text, or [text, tone].
function showTable(id, items, columns, whenEmpty) {
  const row = (cells) => {
    const line = document.createElement("tr");
    line.append(...cells);
    return line;
  };
  const rows = items.map((item) => row(columns.map(([, kind, pick]) => {
    const [text, tone = ""] = [pick(item)].flat();
    return element("td", text ?? "–", `${kind} ${tone}`);
  })));
  const headings = columns.map(([heading, kind]) => element("th", heading, kind === "number" ? kind : ""));
  fill(byId(id), items.length > 0 ? [row(headings), ...rows] : [row([element("td", whenEmpty, "quiet")])]);
}

function showStates(all) {
  fill(byId("states"), all.map(([tone, words]) => element("li", words, tone)));
}

const toned = (number, tone) => [count(number), number > 0 ? tone : ""];

function showTiles({ all }) {
  const tiles = {
    "reads": [count(all.reads)],
    "queries": [count(all.queries)],
    "hit-rate": [percent(all.hitShare)],
    "unanswered": toned(all.unanswered, "bad"),
    "pending": toned(status.pending_invalidations, "warn"),
    "memory": [size(status.memory.bytes)],
  };
  for (const [id, [textContent, className = ""]] of Object.entries(tiles)) {
    Object.assign(byId(id), { textContent, className });
  }
  byId("capacity").textContent = size(status.memory.capacity);
  byId("node").textContent = `${plural(status.nodes, "node")} · up ${duration(status.uptime_seconds)}`;
}

function showTables(now) {
  showTable("hot-keys", status.hot_keys, [
    ["Key", "key", (hot) => (hot.key.length > 200 ? `${hot.key.slice(0, 200)}…` : hot.key)],
    ["Reads/s", "number", (hot) => count(hot.rate)],
  ], "No key has been read from memory lately.");
  showTable("rules", status.rules.map((rule, index) => ({ ...rule, ...now.rules[index] })), [
    ["Key", "key", (rule) => (rule.db === 0 ? rule.key : `${rule.key} (db ${rule.db})`)],
    ["Mode", "", (rule) => rule.mode],
    ["Origin", "", (rule) => rule.origin],
    ["Reads/s", "number", (rule) => count(rule.reads)],
    ["Hit rate", "number", (rule) => percent(rule.hitShare)],
    ["Queries/s", "number", (rule) => count(rule.queries)],
    ["Degraded/s", "number", (rule) => toned(rule.degraded, "warn")],
    ["Unanswered/s", "number", (rule) => toned(rule.unanswered, "bad")],
  ], "There are no rules.");
  showTable("origins", [...now.origins.values()], [
    ["Name", "key", (origin) => origin.name],
    ["Breaker", "", (origin) => [origin.breaker, origin.breaker === "open" ? "bad" : "good"]],
    ["Running", "number", (origin) => `${origin.running} of ${origin.limit}`],
    ["Keys queued", "number", (origin) => toned(origin.queued_keys, "warn")],
    ["Queries/s", "number", (origin) => count(origin.perSecond) + (origin.rate ? ` of ${count(origin.rate)}` : "")],
    ["Mean time", "number", (origin) => origin.meanSeconds && duration(origin.meanSeconds)],
    ["Failures", "number", (origin) => count(origin.failures)],
    ["Last failure", "quiet", (origin) => origin.last_failure],
  ], "There are no origins.");
  const links = { up: ["up", "good"], read_only: ["refuses writes", "warn"], down: ["down", "bad"] };
  showTable("shards", status.shards, [
    ["Primary", "key", (shard) => shard.address ?? "not found yet"],
    ["Link", "", (shard) => links[shard.link]],
    ["Cause", "quiet", (shard) => shard.cause && `${shard.cause} (${duration(shard.down_seconds)})`],
  ], "No Redis is set.");
  const progress = (job) => (job.warmed < job.listed ? ` (${count(job.warmed)} of ${count(job.listed)})` : "");
  showTable("jobs", [
    ...status.feeds.map((feed) =>
      [feed.name, "feed", `${feed.reading ? "read here" : "not read here"}, ${duration(feed.lag_seconds)} behind`]),
    ...status.jobs.map((job) => [job.rule, job.setting, job.state + progress(job)]),
  ], [["Name", "key", (job) => job[0]], ["Kind", "", (job) => job[1]], ["State", "", (job) => job[2]]], "There are none.");
}

function showForecast() {
  const { forecast, forecast_error: error } = status;
  const scan = forecast && `${plural(forecast.keys, "key")}, scanned ${duration(forecast.age_seconds)} ago`;
  byId("forecast-note").textContent = scan ?? error ?? "scanning…";
  const advice = (forecast?.mass_expiries ?? []).slice(0, 3).map((expiry) => {
    const prefixes = expiry.prefixes.map((prefix) => `${prefix}*`).join(", ");
    const when = expiry.in_seconds > 0 ? `in ${duration(expiry.in_seconds)}` : "now";
    return element("li", `${count(expiry.keys)} keys of ${prefixes} expire together ${when}. ` +
      "snowshed audit says how to spread them.", "warn");
  });
  if (forecast && advice.length === 0) advice.push(element("li", "No mass expiry is in sight.", "good"));
  if (forecast && error) advice.push(element("li", `The latest scan failed: ${error}`, "quiet"));
  fill(byId("advice"), advice);
  drawForecast(forecast && audit, status.unix_ms, Number(byId("horizon").value));
}

function show() {
  const now = history.at(-1);
  const inUse = (origin) => status.rules.some((rule) => rule.origin === origin.name);
  const origins = [...status.origins].sort((left, right) => inUse(right) - inUse(left));
  fill(byId("origin"), origins.map(({ name }) => new Option(name, name)));
  main.hidden = false;
  main.classList.remove("outdated");
  showStates(states(status, now));
  showTiles(now);
  showTables(now);
  drawHistory(history, byId("origin").value);
  showForecast();
}

function get(path) {
  const token = sessionStorage.getItem("token");
  // A header is bytes, and the daemon compares the token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  return fetch(path, { headers: token ? { Authorization: `Bearer ${bytes}` } : {}, signal: AbortSignal.timeout(10000) });
}

// Asking is also what has the daemon scan sooner, so a tab that nobody looks at does not ask.
async function renewForecast(next) {
  const scannedAt = next.forecast && next.unix_ms - next.forecast.age_seconds * 1000;
  const hasNewer = scannedAt && Math.abs(scannedAt - (audit?.started_unix_ms ?? 0)) > 100;
  if (document.hidden || (!hasNewer && performance.now() - forecastAskedAt < 15000)) return;
  forecastAskedAt = performance.now();
  const response = await get("forecast");
  if (response.ok) audit = await response.json();
}

function askForToken() {
  byId("refusal").textContent = sessionStorage.getItem("token") ? "That is not the token." : "";
  sessionStorage.removeItem("token");
  showStates([]);
  main.hidden = true;
  byId("login").hidden = false;
  byId("token").focus();
}

async function poll() {
  let next;
  try {
    const response = await get("status");
    if (response.status === 401 || response.status === 403) return askForToken();
    next = await response.json();
    await renewForecast(next);
  } catch {
    showStates([["bad", "The daemon does not answer"]]);
    main.classList.add("outdated");
    return setTimeout(poll, 1000);
  }
  setTimeout(poll, 1000);
  const isSameRun = status !== null && next.uptime_seconds > status.uptime_seconds;
  // The first status has no rates, and stays only until there is a second.
  const moment = { ...compare(isSameRun ? status : next, next), isFirst: !isSameRun };
  history = [...history.filter(({ time, isFirst }) => !isFirst && time > next.unix_ms - secondsShown * 1000), moment];
  status = next;
  show();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value);
  byId("login").reset();
  byId("login").hidden = true;
  poll();
});
byId("origin").addEventListener("change", () => drawHistory(history, byId("origin").value));
byId("horizon").addEventListener("change", showForecast);
poll();
