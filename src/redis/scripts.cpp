#include "redis/scripts.hpp"

#include <fmt/core.h>

#include <array>

#include "base/text.hpp"
#include "core/interface/store.hpp"
#include "resp/slots.hpp"
#include "resp/writer.hpp"

namespace snowshed::redis {
namespace {

constexpr std::string_view names = "local call, key, companion = redis.call, KEYS[1], KEYS[2]\n";

constexpr std::string_view clock = R"(
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
)";

// `raw` is what the companion says now, `ends` when it stops saying so, and `mark` when a delete's mark ends.
constexpr std::string_view state = R"(
local raw = call('GET', companion) or ''
local over, ends, mark = raw:match('^(1[LFM].*)/(%d+)/(%d+)$')
if over then
  raw, ends, mark = now > 0 + ends and '1D' or over, 0 + ends, 0 + mark
elseif raw:find('^1D') then
  mark = now + call('PTTL', companion)
end
if mark and mark <= now then mark = nil end
)";

constexpr std::string_view over_mark = R"(
local function put(text, till)
  if mark then text, till = ('%s/%d/%d'):format(text, till, mark), math.max(till, mark) end
  call('SET', companion, text, 'PXAT', till)
end
local function clear()
  call('DEL', companion)
  if mark then call('SET', companion, '1D', 'PXAT', mark) end
end
)";

// token, lease, good above, good up to
constexpr std::string_view claim = R"(
local value, ttl = redis.pcall('GET', key), call('PTTL', key)
if type(value) == 'table' then return {'W'} end
if value and ttl > 0 + ARGV[3] and ttl <= 0 + ARGV[4] then return {'V', ttl, value} end
local state = raw:match('^1([LFM])')
if state and not (value and state == 'M') then return {state, ends and ends - now or call('PTTL', companion)} end
put(('1L %s %s %d'):format(ARGV[1], value and redis.sha1hex(value) or '-', now), now + ARGV[2])
return {'+', ttl}
)";

constexpr std::string_view own_lease = R"(
local token, seen, began = raw:match('^1L (%S+) (%S+) (%d+)')
if token ~= ARGV[1] then return 0 end
)";

// token, lease
// PEXPIRE comes first, since a Redis that is out of memory takes it.
constexpr std::string_view renew = R"(
call('PEXPIRE', companion, ARGV[2])
if over then put(raw, now + ARGV[2]) end
)";

// token, V(alue), M(issing), F(ailed) or R(eleased), how long it lasts, whether the old value has expired, value
constexpr std::string_view conclude = R"(
clear()
if ARGV[2] == 'F' then put('1F', now + ARGV[3]) end
if ARGV[2] == 'F' or ARGV[2] == 'R' then return 1 end
local value = redis.pcall('GET', key)
if type(value) == 'table' then return 0 end
if value and redis.sha1hex(value) ~= seen or not value and seen ~= '-' and ARGV[4] == '0' then return 0 end
if ARGV[2] == 'V' then
  call('SET', key, ARGV[5], 'PXAT', began + ARGV[3])
else
  call('DEL', key)
  put('1M', began + ARGV[3])
end
return 1
)";

constexpr std::string_view retract = R"(
if raw == '1M' and call('EXISTS', key) == 1 then clear() end
)";

// Nils are counted in two spans of 20 s, `new` and `old`, and a fill ends the newest, so one that is never filled
// is forgotten. `last` is when the nil that others wait behind went out. A delete sets `spoiled` to the span of the
// newest nil then out; until those nils have all ended or are forgotten, fills are dropped.
// `born` shows a fill whether this is the tally that counted its nil. A write that knows of no nil may end another
// node's, so the tally is then `kept` for that node's sake.
static_assert(Store::mark_lasts == 40s);
constexpr std::string_view tally = R"(
local span = math.floor(now / 20000)
local t = raw:find('^1[GD]{') and cjson.decode(raw:sub(3)) or {span = span, new = 0, old = 0, deleted = mark}
if t.deleted and t.deleted <= now then t.deleted = nil end
if t.span ~= span then t.span, t.new, t.old = span, 0, t.span == span - 1 and t.new or 0 end
if t.spoiled and (t.spoiled < span - 1 or t.new + t.old == 0) then t.spoiled = nil end
local function save()
  if t.new + t.old > 0 or t.early or t.kept and t.kept > now then
    call('SET', companion, (t.deleted and '1D' or '1G') .. cjson.encode(t), 'PX', 40000)
  elseif t.deleted then
    call('SET', companion, '1D', 'PXAT', t.deleted)
  elseif raw ~= '' then
    call('DEL', companion)
  end
end
)";

constexpr std::string_view on_delete = R"(
local function spoil()
  t.deleted, t.early, t.hash, t.suspects = now + 40000, nil, nil, t.new + t.old
  if t.suspects > 0 then t.spoiled = t.new > 0 and span or span - 1 end
end
)";

constexpr std::string_view on_write = R"(
local function end_nil()
  if t.new > 0 then t.new = t.new - 1 elseif t.old > 0 then t.old = t.old - 1 end
  t.last = nil
end
)";

// count, spacing, early within or -1
constexpr std::string_view grant = R"(
local value = redis.pcall('GET', key)
if type(value) == 'table' then return {'W'} end
if value then
  local ttl = call('PTTL', key)
  if ttl < 0 or ttl > 0 + ARGV[3] or t.early then return {'V', ttl, value} end
  t.early = 1
elseif t.last and now - t.last < 0 + ARGV[2] and ARGV[2] ~= '0' then
  return {'L', math.max(0, now - t.last)}
end
t.last, t.new, t.born = now, t.new + ARGV[1], t.born or now
save()
return {'+', -1, now}
)";

// how long ago the nil went out
constexpr std::string_view abandon = R"(
if t.last and now - t.last + 2 >= 0 + ARGV[1] then
  t.last = nil
  save()
end
)";

// value, PX or PXAT or nothing, ttl, only if absent, ends an early nil, doubt, when its nil went out or 0
// Only the nils that were out at the delete can bring old data. So a value that has been offered more often than
// that is current, and one nil that is never filled does not keep a hot key out of the cache.
// A dropped value that ends no nil may be a writer's. Its mark tells the nodes that hold a copy which Redis lacks.
constexpr std::string_view set = R"(
local old, fill = call('PTTL', key), t.new + t.old > 0
local nil_at = 0 + ARGV[7]
local uncounted = nil_at > 0 and nil_at < (t.born or math.huge)
local drop = uncounted or ARGV[6] == '2' or t.deleted and (ARGV[6] == '1' or nil_at > 0 and nil_at < t.deleted - 40000)
if fill and nil_at == 0 then t.kept = now + 40000 end
if t.spoiled and not drop then
  local hash = redis.sha1hex(ARGV[1])
  t.alike, t.hash = t.hash == hash and t.alike + 1 or 1, hash
  drop = t.alike <= t.suspects
end
local took = ARGV[4] == '0' or old == -2 or ARGV[5] == '1' and t.early
if took then
  if drop then
    call('UNLINK', key)
    if not fill then t.deleted = t.deleted or now + 40000 end
  elseif ARGV[2] == '' then call('SET', key, ARGV[1])
  else call('SET', key, ARGV[1], ARGV[2], ARGV[3]) end
  t.early = nil
end
if not uncounted then end_nil() end
save()
return {took and 1 or 0, old, fill and 1 or 0, took and drop and 1 or 0}
)";

// quiet
// The delete comes first: once a script has written, a Redis that is out of memory lets it finish.
constexpr std::string_view erase = R"(
local old = call('PTTL', key)
local found = call('UNLINK', key)
if ARGV[1] == '0' then
  spoil()
  save()
end
return {found, old, 0, 0}
)";

// was erased, is a fill
constexpr std::string_view touch = R"(
local exists = call('EXISTS', key) == 1
if ARGV[1] == '1' or not exists then spoil() end
local dropped = ARGV[2] == '1' and t.spoiled and call('UNLINK', key) or 0
if exists then
  end_nil()
  t.early = nil
end
save()
return dropped
)";

std::string encode(std::initializer_list<std::string_view> parts) {
    auto text = fmt::format("{}{}{}", names, clock, state);
    for (const auto part : parts) text += part;
    return resp::bulk("EVAL") + resp::bulk(text) + resp::bulk("2");
}

const std::string& opening_of(Script script) {
    static const auto* const openings = new std::array{
        encode({over_mark, claim}),
        encode({own_lease, over_mark, renew}),
        encode({own_lease, over_mark, conclude}),
        encode({over_mark, retract}),
        encode({tally, grant}),
        encode({tally, abandon}),
        encode({tally, on_write, set}),
        encode({tally, on_delete, erase}),
        encode({tally, on_delete, on_write, touch}),
    };
    return openings->at(static_cast<std::size_t>(script));
}

}  // namespace

std::string companion_of(std::string_view key) {
    return fmt::format("{}{{{}}}:{}", own_prefix, resp::tag_of_slot(resp::slot_of(key)), key);
}

Millis mark_outlasts(std::string_view companion) {
    const auto first = companion.find('/');
    const auto last = companion.rfind('/');
    if (first == last) return 0ms;
    const auto ends = parse_integer(companion.substr(first + 1, last - first - 1));
    const auto mark = parse_integer(companion.substr(last + 1));
    return ends && mark && *ends >= 0 && *mark > *ends ? Millis(*mark - *ends) : 0ms;
}

std::string script_command(Script script, std::string_view key, std::initializer_list<std::string_view> arguments) {
    const auto& opening = opening_of(script);
    auto size = opening.size() + 2 * key.size() + 64;
    for (const auto argument : arguments) size += argument.size() + 16;
    std::string command;
    command.reserve(size);
    resp::write_array(command, 5 + arguments.size());
    command += opening;
    resp::write_bulk(command, key);
    resp::write_bulk(command, companion_of(key));
    for (const auto argument : arguments) resp::write_bulk(command, argument);
    return command;
}

std::string pulse_command(std::string_view key) {
    // The first DEL gets the script past a Redis that is out of memory.
    return resp::command(
        {"EVAL", "redis.call('DEL', KEYS[1]) redis.call('SET', KEYS[1], '') redis.call('DEL', KEYS[1])", "1", key});
}

std::string touch_command(std::string_view key, bool was_erased, bool is_fill) {
    return script_command(Script::touch, key, {was_erased ? "1" : "0", is_fill ? "1" : "0"});
}

}  // namespace snowshed::redis
