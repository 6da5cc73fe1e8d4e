#include <thread>

#include "base/text.hpp"
#include "cli/commands/admin_client.hpp"
#include "cli/reports/progress_line.hpp"
#include "origins/id_file.hpp"
#include "wording/key_text.hpp"

namespace snowshed::cli {
namespace {

using http::Form;

class WarmRun {
public:
    WarmRun(AdminClient& daemon, const Arguments& arguments) : daemon_(daemon), arguments_(arguments) {}

    Expected<Exit> warm_all() {
        const auto chosen = ask("choose", with_source(form_of(arguments_, {"rule", "db"})));
        if (!chosen) return fail(chosen.error());
        auto exit = Exit::success;
        const auto rules = chosen->all("rule");
        const auto databases = chosen->all("db");
        for (std::size_t i = 0; i < rules.size(); ++i) {
            const auto name = key_text(rules[i]);
            const auto ending = warm(rules[i], databases.at(i));
            if (!ending) complain(Exit::fault, fmt::format("{}: {}", name, ending.error().message));
            if (!ending || !sum_up(name, *ending)) exit = Exit::fault;
        }
        return exit;
    }

private:
    [[nodiscard]] Form with_source(Form form) const { return arguments_.has("file") ? form.add("file", 1) : form; }

    Expected<Form> ask(std::string_view step, Form form) {
        return daemon_.post("/warm", form.add("step", step)).map([](const std::string& text) {
            return Form::parse(text).value_or(Form());
        });
    }

    Expected<Form> warm(const std::string& rule, const std::string& db) {
        const auto job = ask("open", with_source(form_of(arguments_, {"limit"}).add("rule", rule).add("db", db)));
        if (!job || !arguments_.has("file")) return job ? follow(rule, *job) : job;
        return send_file(rule, *job).and_then([&] { return follow(rule, *job); });
    }

    /// Nothing is loaded before the whole file has been found sound.
    Expected<void> send_file(const std::string& rule, const Form& job) {
        const auto pattern = KeyPattern::parse(rule);
        if (!pattern) return fail(pattern.error());
        auto keys = job;
        Expected<Form> sent;
        bool has_ids = false;
        const auto send = [&] { return (sent = ask("add", std::exchange(keys, job))).has_value(); };
        const auto read = origins::id_file(arguments_.text("file"), *pattern)({}, [&](std::string_view key) {
            has_ids = true;
            return keys.add("key", key).encoded().size() < AdminClient::roomy_form || send();
        });
        if (!read) return fail(read.error());
        if (!has_ids) return fail(Fault::input, "{} holds no ids", arguments_.text("file"));
        if (!sent || !send()) return fail(sent.error());
        return {};
    }

    Expected<Form> follow(const std::string& rule, const Form& job) {
        for (ProgressLine line;; std::this_thread::sleep_for(50ms)) {
            auto told = ask("advance", job);
            if (!told || told->has("done")) return told;
            line.show(fmt::format("{}: {}", key_text(rule), tally(*told)));
        }
    }

    static std::string tally(const Form& told) {
        const auto failed = told.number("failed").value_or(0);
        return fmt::format("{} of {} keys warm{}", told.number("warmed").value_or(0), told.number("listed").value_or(0),
                           failed == 0 ? "" : fmt::format(", {} failed", failed));
    }

    /// False if any key failed.
    static bool sum_up(const std::string& name, const Form& ending) {
        fmt::print("{}: {}\n", name, tally(ending));
        const auto failed = ending.number("failed").value_or(0);
        const auto named = ending.all("key");
        for (const auto& key : named) fmt::print("failed: {}\n", key_text(key));
        if (failed > named.size()) fmt::print("and {} more\n", failed - named.size());
        return failed == 0;
    }

    AdminClient& daemon_;
    const Arguments& arguments_;
};

Expected<Exit> run_warm(const Arguments& arguments) {
    if (arguments.has("limit") && parse_integer(arguments.text("limit")).value_or(0) < 1) {
        return complain_of_usage("--limit is a whole number from 1 up");
    }
    auto daemon = AdminClient::open(arguments);
    if (!daemon) return fail(daemon.error());
    return WarmRun(*daemon, arguments).warm_all();
}

}  // namespace

Command warm_command() {
    return {"warm",
            "Have the running daemon load the keys of each rule's warm, or of a file of ids",
            {config_option,
             {.names = "--rule", .help = "Only the rule that has this key setting", .value_name = "PATTERN"},
             {.names = "--file", .help = "The rule's ids, in place of its warm", .value_name = "FILE"},
             {.names = "--limit", .help = "The most keys of each rule, in place of its limit", .value_name = "N"},
             {.names = "--db", .help = "Only the rules of this Redis database", .value_name = "N"}},
            run_warm};
}

}  // namespace snowshed::cli
