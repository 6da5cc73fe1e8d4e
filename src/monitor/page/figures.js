// What the dashboard works out from two answers of /status, and how it writes numbers.

const sum = (items, pick) => items.reduce((total, item) => total + pick(item), 0);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => (number >= 1e5 ? compact.format(number) : Math.round(number).toLocaleString("en"));
export const short = (number) => compact.format(number);
export const percent = (share) => (share === null ? "–" : `${share.toFixed(1)}%`);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const step = bytes < 2 ** 20 ? 1 : bytes < 2 ** 30 ? 2 : 3;
  return `${Number((bytes / 1024 ** step).toFixed(1))} ${" KMG"[step]}iB`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0))} ms`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

function totals({ counters: n, waits }) {
  return {
    reads: n.memory_hits + waits.count + n.filtered + n.observed_reads,
    hits: n.memory_hits + n.redis_hits + n.filtered + n.observed_reads - n.observed_misses,
    queries: n.queries + n.misses_handed_out + n.observed_misses,
    degraded: n.stale + n.unconfirmed + n.fallback,
    unanswered: n.shed + n.timeout + n.failed,
  };
}

function rates(work) {
  const [reads, hits, queries, degraded, unanswered] =
    ["reads", "hits", "queries", "degraded", "unanswered"].map((name) => work(name));
  const share = (part) => (reads > 0 ? Math.min(100, (100 * part) / reads) : null);
  return {
    reads, hits, queries, degraded, unanswered,
    hitShare: share(hits), degradedShare: share(degraded), unansweredShare: share(unanswered),
  };
}

// The rates between two statuses: in all, of each rule in the order of `after`, and of each origin by name.
export function compare(before, after) {
  const seconds = after.uptime_seconds - before.uptime_seconds;
  const rate = (from, to) => (seconds > 0 ? Math.max(0, to - from) / seconds : 0);
  const earlier = new Map(before.rules.map((rule) => [`${rule.db} ${rule.key}`, rule]));
  const rules = after.rules.map((rule) => {
    const [from, to] = [totals(earlier.get(`${rule.db} ${rule.key}`) ?? rule), totals(rule)];
    return rates((name) => rate(from[name], to[name]));
  });
  const origins = new Map(after.origins.map((origin) => {
    const was = before.origins.find(({ name }) => name === origin.name) ?? origin;
    const queries = rate(was.queries.count, origin.queries.count);
    const busy = rate(was.queries.seconds, origin.queries.seconds);
    return [origin.name, { ...origin, perSecond: queries, meanSeconds: queries > 0 ? busy / queries : null }];
  }));
  // Only where every origin in use has a rate is there a ceiling for their sum.
  const used = after.origins.filter(({ name }) => after.rules.some((rule) => rule.origin === name));
  const isCapped = used.length > 0 && used.every((origin) => origin.rate > 0) && after.rules.every((rule) => rule.origin);
  return {
    time: after.unix_ms, rules, origins, all: rates((name) => sum(rules, (rule) => rule[name])),
    rateBudget: isCapped ? sum(used, (origin) => origin.rate) : null,
  };
}

// What deserves attention, as [tone, words].
export function states(status, now) {
  const all = [];
  const linked = (link) => status.shards.filter((shard) => shard.link === link).length;
  const where = (number) => (status.shards.length > 1 ? `: ${number} of ${status.shards.length} shards` : "");
  if (status.phase !== "ready") all.push(["warn", status.phase === "starting" ? "Starting" : "Draining"]);
  if (status.shards.length === 0) all.push(["quiet", "Memory only"]);
  else if (linked("up") === status.shards.length) all.push(["good", "Redis is up"]);
  if (linked("down") > 0) all.push(["bad", `Redis is down${where(linked("down"))}`]);
  if (linked("read_only") > 0) all.push(["warn", `Redis refuses writes${where(linked("read_only"))}`]);

  const open = status.origins.filter((origin) => origin.breaker === "open");
  for (const origin of open) all.push(["bad", `Breaker open: ${origin.name}`]);
  if (open.length === 0 && status.origins.length > 0) all.push(["good", "Breakers closed"]);
  if (now.all.unanswered > 0) all.push(["bad", "Reads go unanswered"]);
  if (now.all.degraded > 0) all.push(["warn", "Serving stale or unconfirmed values"]);
  for (const feed of status.feeds.filter((each) => each.lag_seconds > 30)) {
    all.push(["warn", `Feed lags: ${feed.name}`]);
  }
  const [next] = status.forecast?.mass_expiries ?? [];
  if (next) all.push(["warn", `Mass expiry ${next.in_seconds > 0 ? `in ${duration(next.in_seconds)}` : "now"}`]);
  return all;
}
