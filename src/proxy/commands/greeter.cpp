#include "proxy/commands/greeter.hpp"

#include <algorithm>
#include <climits>

#include "base/text.hpp"
#include "proxy/replies/errors.hpp"

namespace snowshed::proxy {
namespace {

/// As many as a Redis has unless it is told otherwise.
constexpr std::int64_t usual_databases = 16;
/// What is in use when another database or protocol, and so another connection, is about to be.
constexpr Effects in_redis = effect::on_shared | effect::on_pinned;

}  // namespace

bool is_valid_client_name(std::string_view name) {
    return std::ranges::all_of(name, [](char letter) { return letter >= '!' && letter <= '~'; });
}

Greeter::Greeter(Conversation& conversation, PinHolder& pin, Forwarder& forwarder)
    : conversation_(conversation), pin_(pin), forwarder_(forwarder) {
    conversation_.standing = standing_at_first();
}

Greeter::Standing Greeter::standing_at_first() const {
    const auto& credential = conversation_.desk.credential;
    return credential.password.empty() && credential.user == "default" ? Standing::trusted : Standing::stranger;
}

Greeter::Standing Greeter::judge(std::string_view user, std::string_view password) const {
    const auto& desk = conversation_.desk;
    const auto& credential = desk.credential;
    if (user == credential.user && (credential.password.empty() || same_secret(password, credential.password))) {
        return Standing::trusted;
    }
    if (!desk.upstream || credential.is_ours_alone || conversation_.in_cluster()) return Standing::stranger;
    return user == credential.user && desk.upstream->outage(std::nullopt) ? Standing::stranger : Standing::other_user;
}

std::string_view Greeter::refusal_of(std::string_view user) const {
    const bool might_exist = conversation_.in_cluster() && user != conversation_.desk.credential.user;
    return might_exist ? errors::one_user_in_cluster : errors::wrong_password;
}

void Greeter::apply(const Change& change) {
    conversation_.standing = change.standing.value_or(conversation_.standing);
    conversation_.protocol = change.protocol.value_or(conversation_.protocol);
    conversation_.db = change.db.value_or(conversation_.db);
    if (change.name) conversation_.name = *change.name;
}

Step Greeter::try_on_redis(std::string_view command, Change change, std::optional<Login> login) {
    if (conversation_.must_wait(effect::all)) return Step::wait;
    if (const auto step = forwarder_.need_pin()) return *step;
    const auto serial = conversation_.replies.reserve(effect::barrier | effect::on_pinned);
    // A HELLO that fails may have changed the connection's user or name first.
    if (change.protocol) pin_.soil();
    if (!login || login->user != "default" || conversation_.standing != Standing::stranger) {
        send_change(command, std::move(change), serial);
        return Step::taken;
    }

    // A default user with no password takes any, which would let anybody past ours. This form of AUTH refuses then.
    pin_.send(
        resp::command({"AUTH", login->password}), Pinned::Expect::reply, serial,
        [this, serial, command = std::string(command), change = std::move(change)](const Expected<resp::Reply>& reply) {
            if (reply && reply->is_error("ERR")) return conversation_.replies.complete(serial, errors::wrong_password);
            if (!reply || reply->is_error()) return forwarder_.complete(serial, reply);
            pin_.soil();
            send_change(command, change, serial);
        });
    return Step::taken;
}

void Greeter::send_change(std::string_view command, Change change, Replies::Serial serial) {
    pin_.send(command, Pinned::Expect::reply, serial,
              [this, serial, change = std::move(change)](const Expected<resp::Reply>& reply) {
                  if (reply && !reply->is_error()) {
                      apply(change);
                      pin_.personalise();
                      pin_.connection().set_protocol(conversation_.protocol);
                  }
                  forwarder_.complete(serial, reply);
              });
}

void Greeter::note_accepted(resp::Args args) {
    Change change;
    if (same_word(args[0], "select")) {
        change.db = static_cast<Database>(parse_integer(args[1]).value_or(0));
    } else if (same_word(args[0], "auth")) {
        change.standing = judge(args.size() == 3 ? args[1] : "default", args.back());
    } else if (const auto greeting = read_hello(args)) {
        change = greeting->change;
    }
    apply(change);
    pin_.connection().set_protocol(conversation_.protocol);
}

Step Greeter::auth(const Call& call) {
    const auto args = call.args;
    if (args.size() < 2 || args.size() > 3) {
        return conversation_.answer(args.size() < 2 ? errors::wrong_arity("auth") : std::string(errors::syntax));
    }
    if (args.size() == 2 && standing_at_first() == Standing::trusted)
        return conversation_.answer(errors::needless_password);
    const Login login{args.size() == 3 ? args[1] : "default", args.back()};
    const auto standing = judge(login.user, login.password);
    if (standing == Standing::other_user || conversation_.standing == Standing::other_user) {
        return try_on_redis(call.encoded, {.standing = standing == Standing::trusted ? standing : Standing::other_user},
                            login);
    }
    if (standing == Standing::trusted) conversation_.standing = standing;
    return conversation_.answer(standing == Standing::trusted ? resp::ok : refusal_of(login.user));
}

tl::expected<Greeter::Hello, std::string> Greeter::read_hello(resp::Args args) const {
    const auto refuse = [](std::string_view error) { return tl::unexpected(std::string(error)); };
    Hello hello{.without_auth = {args.begin(), args.begin() + std::min<long>(2, std::ssize(args))}};
    if (args.size() > 1) {
        const auto version = parse_integer(args[1]);
        if (!version) return refuse(errors::bad_protocol_number);
        if (*version != 2 && *version != 3) return refuse(errors::no_such_protocol);
        hello.change.protocol = static_cast<resp::Protocol>(*version);
    }
    for (std::size_t at = 2; at < args.size();) {
        if (same_word(args[at], "auth") && at + 2 < args.size()) {
            hello.login = {args[at + 1], args[at + 2]};
            hello.change.standing = judge(hello.login.user, hello.login.password);
            at += 3;
        } else if (same_word(args[at], "setname") && at + 1 < args.size()) {
            if (!is_valid_client_name(args[at + 1])) return refuse(errors::bad_client_name);
            hello.change.name = args[at + 1];
            hello.without_auth.insert(hello.without_auth.end(), {args[at], args[at + 1]});
            at += 2;
        } else {
            return refuse(resp::error(fmt::format("ERR Syntax error in HELLO option '{}'", args[at])));
        }
    }
    return hello;
}

Step Greeter::hello(const Call& call) {
    auto parsed = read_hello(call.args);
    if (!parsed) return conversation_.answer(parsed.error());
    auto& [change, login, without_auth] = *parsed;
    if (change.standing == Standing::stranger) return conversation_.answer(refusal_of(login.user));
    if (change.standing.value_or(conversation_.standing) == Standing::stranger)
        return conversation_.answer(errors::hello_needs_auth);
    if (change.standing == Standing::other_user || conversation_.standing == Standing::other_user) {
        return try_on_redis(call.encoded, std::move(change), login);
    }
    if (conversation_.must_wait(in_redis)) return Step::wait;
    if (pin_.is_held()) return try_on_redis(resp::command(without_auth), std::move(change));

    apply(change);
    const auto& upstream = conversation_.desk.upstream;
    if (!upstream || !upstream->last_hello(conversation_.protocol).empty() || upstream->outage(std::nullopt)) {
        return conversation_.answer(welcome());
    }
    upstream->ask_hello(conversation_.protocol, [this, serial = conversation_.replies.reserve(effect::barrier)] {
        conversation_.replies.complete(serial, welcome());
    });
    return Step::taken;
}

std::string Greeter::welcome() const {
    const auto& upstream = conversation_.desk.upstream;
    const auto protocol = conversation_.protocol;
    static const auto unheard = resp::command({"server", "redis", "version", presumed_version, "proto", "", "id", "",
                                               "mode", "", "role", "master", "modules", ""});
    const bool is_heard = upstream && !upstream->last_hello(protocol).empty();
    const auto fields = resp::Reply(is_heard ? upstream->last_hello(protocol) : unheard).elements();
    std::string out;
    resp::write_map(out, fields.size() / 2, protocol);
    for (std::size_t at = 0; at + 1 < fields.size(); at += 2) {
        const auto name = fields[at].text();
        out += fields[at].frame();
        if (name == "proto" || name == "id") {
            resp::write_integer(
                out, name == "id" ? static_cast<std::int64_t>(conversation_.id) : static_cast<int>(protocol));
        } else if (name == "mode") {
            resp::write_bulk(out, "standalone");
        } else {
            out += name == "modules" && !is_heard ? "*0\r\n" : fields[at + 1].frame();
        }
    }
    return out;
}

Step Greeter::select(const Call& call) {
    if (call.args.size() != 2) return Step::not_mine;
    auto& replies = conversation_.replies;
    const auto& upstream = conversation_.desk.upstream;
    const auto number = parse_integer(call.args[1]);
    const auto db = static_cast<Database>(number.value_or(0));
    const bool is_plausible = number && *number >= 0 && *number <= INT_MAX;
    if (is_plausible && db == conversation_.db && !pin_.takes_everything()) return conversation_.answer(resp::ok);
    if (conversation_.must_wait(in_redis)) return Step::wait;
    if (pin_.is_held()) return try_on_redis(call.encoded, {.db = db});

    const bool is_known = is_plausible && upstream && db <= upstream->highest_database;
    if (is_known || !upstream || upstream->outage(std::nullopt)) {
        const bool exists = is_known || (is_plausible && *number < usual_databases);
        if (exists) conversation_.db = db;
        return conversation_.answer(exists ? resp::ok : number ? errors::no_such_database : errors::not_an_integer);
    }
    const auto serial = replies.reserve(effect::barrier);
    upstream->side().send(
        {}, call.encoded,
        [this, serial, db, is_usual = is_plausible && db < usual_databases](const Expected<resp::Reply>& reply) {
            if (reply ? reply->is_error() : !is_usual) return forwarder_.complete(serial, reply);
            auto& highest = conversation_.desk.upstream->highest_database;
            if (reply) highest = std::max(highest, db);
            conversation_.db = db;
            conversation_.replies.complete(serial, resp::ok);
        });
    return Step::taken;
}

Step Greeter::reset(const Call& call) {
    if (call.args.size() != 1) return Step::not_mine;
    if (conversation_.must_wait(effect::all)) return Step::wait;
    pin_.drop();
    pin_.state = {};
    apply({standing_at_first(), resp::Protocol::resp2, 0, ""});
    conversation_.replies.set_mode(Replies::Mode::on);
    return conversation_.answer("+RESET\r\n");
}

}  // namespace snowshed::proxy
