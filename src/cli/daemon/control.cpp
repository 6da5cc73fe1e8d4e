#include "cli/daemon/control.hpp"

#include <algorithm>

#include "base/joint.hpp"
#include "base/log.hpp"
#include "cli/daemon/explanation.hpp"
#include "wording/key_text.hpp"
#include "wording/spelling.hpp"

namespace snowshed::cli {
namespace {

using http::Form;
using http::Status;

constexpr std::uint64_t last_database = 65'535;

std::string_view verdict(bool is_queued) {
    return is_queued ? "queued" : "applied";
}

}  // namespace

std::vector<http::Route> Control::routes() {
    using Access = http::Route::Access;
    return {{"/explain", std::bind_front(&Control::answer, this, &Control::explain)},
            {"/invalidate", std::bind_front(&Control::answer, this, &Control::invalidate), Access::change,
             http::Method::post},
            {"/warm", std::bind_front(&Control::answer, this, &Control::warm), Access::change, http::Method::post}};
}

void Control::answer(Handler handler, const http::Request& request, http::Connection& connection) {
    const Reply reply = [later = connection.defer()](Expected<std::string> text) {
        later([text = std::move(text)](http::Response response) {
            if (!text && text.error().retryable()) return response.unavailable().explain(text.error().message);
            if (!text) return response.status(Status::bad_request).explain(text.error().message);
            response.status(Status::ok).header("Cache-Control", "no-store").body("text/plain; charset=utf-8", *text);
        });
    };
    const auto form = Form::parse(request.query);
    if (!form) {
        reply(fail(Fault::input, "a % is written %25"));
    } else if (form->has("db") && form->number("db").value_or(last_database + 1) > last_database) {
        reply(fail(Fault::input, "db is a whole number from 0 to {}", last_database));
    } else {
        (this->*handler)(*form, reply);
    }
}

Database Control::db_of(const Form& form) const {
    return static_cast<Database>(form.number("db").value_or(setup_.db));
}

Expected<HeldRule> Control::rule_of(const Form& form) const {
    const auto key = form.text("rule");
    std::vector<HeldRule> found;
    const auto in_force = engine_.rules().all();  // `keys` points into them
    std::vector<std::string_view> keys;
    for (const auto& rule : in_force) {
        if (form.has("db") && rule->db != db_of(form)) continue;
        keys.emplace_back(rule->pattern.text());
        if (keys.back() == key) found.push_back(rule);
    }
    if (found.size() == 1) return found.front();
    if (found.size() > 1) return fail(Fault::input, "several databases have the rule \"{}\": give --db", key_text(key));
    return fail(Fault::input, "no rule in force has the key \"{}\"{}", key_text(key), key_text(suggestion(key, keys)));
}

void Control::explain(const Form& form, const Reply& reply) {
    if (!form.has("key")) return reply(fail(Fault::input, "give a key"));
    const Key key{db_of(form), form.text("key")};
    engine_.explain(key, {.call = [key, reply, has_redis = setup_.has_redis](const Explanation& explanation) {
                        reply(in_words(key.view(), explanation, has_redis));
                    }});
}

void Control::invalidate(const Form& form, const Reply& reply) {
    if (std::ranges::count(std::array{form.has("key"), form.has("prefix"), form.has("rule")}, true) != 1) {
        return reply(fail(Fault::input, "give keys, a prefix or a rule, and only one of these"));
    }
    if (form.has("key")) return invalidate_keys(form, reply);
    if (form.has("prefix")) {
        // More likely a variable that is not set than a wish to empty the cache.
        if (form.text("prefix").empty()) return reply(fail(Fault::input, "the prefix is empty"));
        return invalidate_prefix({db_of(form), form.text("prefix")}, nullptr, reply);
    }
    const auto rule = rule_of(form);
    if (!rule) return reply(fail(rule.error()));
    if ((*rule)->observe) return reply(fail(Fault::input, "that rule only observes"));
    invalidate_prefix({(*rule)->db, (*rule)->pattern.prefix()}, rule->get(), reply);
}

void Control::invalidate_keys(const Form& form, const Reply& reply) {
    const auto db = db_of(form);
    std::vector<Write> writes;
    for (auto& key : form.all("key")) {
        const auto rule = engine_.rules().find({db, key});
        if (rule == nullptr || rule->observe) {
            return reply(fail(Fault::input, "no rule protects the key \"{}\" in db {}", key_text(key), db));
        }
        writes.push_back({.rule = rule, .key = std::move(key)});
    }
    // A Joint is for one thread, so every part is counted before the engine can end any.
    const auto lines = std::make_shared<std::string>();
    const Joint joint([lines, reply](const Expected<void>& ended) { reply(ended.map([&] { return *lines; })); });
    std::vector<Callback<Expected<Written>>> parts;
    parts.reserve(writes.size());
    for (const auto& write : writes) {
        parts.push_back(
            {.call = [lines, key = key_text(write.key), part = joint.part()](const Expected<Written>& written) {
                if (written) *lines += fmt::format("{}: {}\n", verdict(written->is_queued), key);
                part(written);
            }});
    }
    joint.close();
    for (std::size_t i = 0; i < writes.size(); ++i) engine_.write(std::move(writes[i]), std::move(parts[i]));
}

void Control::invalidate_prefix(const Key& prefix, const Rule* named, const Reply& reply) {
    auto subject = fmt::format("the keys that begin with \"{}\" in db {}\n", key_text(prefix.name), prefix.db);
    for (const auto& rule : engine_.rules().all()) {
        if (rule == named || rule->observe || !rule->overlaps(prefix.view())) continue;
        subject += fmt::format("  {} the rule {}\n", named == nullptr ? "of" : "also those of",
                               key_text(rule->pattern.text()));
    }
    engine_.invalidate_prefix(
        prefix, {.call = [subject, reply, name = key_text(prefix.name)](const Expected<Written>& written) {
            if (!written) return reply(fail(written.error()));
            log::info("a command has invalidated the keys that begin with \"{}\"", name);
            reply(fmt::format("{}: {}", verdict(written->is_queued), subject));
        }});
}

// The command asks which rules it means, opens a job for each, may send it keys, and then asks after it until it ends.
void Control::warm(const Form& form, const Reply& reply) {
    const auto step = form.text("step");
    const auto job = form.number("job").value_or(0);
    if (step == "choose") return reply(choose_warm_rules(form));
    if (step == "open") return reply(open_warm_job(form));
    if (step == "add") return reply(jobs_.add_keys(job, form.all("key")).map([] { return std::string(); }));
    if (step == "advance") return reply(jobs_.advance(job).map([](const Form& told) { return told.encoded(); }));
    reply(fail(Fault::input, "step is choose, open, add or advance"));
}

Expected<std::string> Control::choose_warm_rules(const Form& form) const {
    std::vector<HeldRule> rules;
    if (form.has("rule")) {
        const auto rule = rule_of(form);
        if (!rule) return fail(rule.error());
        rules.push_back(*rule);
    } else if (form.has("file")) {
        std::ranges::copy_if(engine_.rules().all(), std::back_inserter(rules),
                             [](const HeldRule& rule) { return !rule->is_drop_in(); });
    } else {
        for (const auto& plan : setup_.warm_plans()) rules.push_back(plan.rule);
    }
    std::erase_if(rules, [&](const HeldRule& rule) { return form.has("db") && rule->db != db_of(form); });
    if (form.has("file") && rules.size() != 1)
        return fail(Fault::input, "--file needs --rule, to say whose ids it holds");
    if (rules.empty()) return fail(Fault::input, "no rule has warm: give --rule and --file");
    Form chosen;
    for (const auto& rule : rules) chosen.add("rule", rule->pattern.text()).add("db", rule->db);
    return chosen.encoded();
}

Expected<std::string> Control::open_warm_job(const Form& form) {
    const auto rule = rule_of(form);
    if (!rule) return fail(rule.error());
    if ((*rule)->is_drop_in()) return fail(Fault::input, "it is a drop-in rule, whose keys only the application loads");
    WarmPlan plan{.rule = *rule, .keys = {}};
    if (!form.has("file")) {
        const auto plans = setup_.warm_plans();
        const auto own = std::ranges::find(plans, *rule, &WarmPlan::rule);
        if (own == plans.end()) return fail(Fault::input, "the rule has no warm: give --file");
        plan = *own;
    }
    plan.limit = form.number("limit").value_or(plan.limit);
    return jobs_.open(std::move(plan)).map([](WarmJobs::Id id) { return Form().add("job", id).encoded(); });
}

}  // namespace snowshed::cli
