#include "redis/handshake.hpp"

#include <algorithm>

#include "base/split.hpp"
#include "base/text.hpp"
#include "redis/fields.hpp"

namespace snowshed::redis {
namespace {

bool is_supported(std::string_view version) {
    const auto major = parse_integer(take_until(version, '.')).value_or(0);
    const auto minor = parse_integer(take_until(version, '.')).value_or(0);
    return std::pair(major, minor) >= std::pair<std::int64_t, std::int64_t>(6, 2);
}

Expected<void> check_mode(std::string_view found, Url::Mode wanted) {
    const auto mode = found == "cluster"    ? Url::Mode::cluster
                      : found == "sentinel" ? Url::Mode::sentinel
                                            : Url::Mode::standalone;
    if (mode == wanted) return {};
    if (mode == Url::Mode::cluster) return fail(Fault::redis, "it is a node of a Cluster; use redis+cluster://");
    if (mode == Url::Mode::sentinel) return fail(Fault::redis, "it is a Sentinel; use redis+sentinel://HOST:PORT/NAME");
    return fail(Fault::redis, "it is a plain Redis, not {}; use redis://",
                wanted == Url::Mode::cluster ? "a node of a Cluster" : "a Sentinel");
}

tl::unexpected<Error> explain_refusal(const resp::Reply& reply, const Greeting& greeting) {
    const bool sentinel = greeting.server_mode == Url::Mode::sentinel;
    if (reply.is_error("NOAUTH")) {
        return fail(Fault::redis, "it needs a password, and the URL has {}",
                    sentinel ? "no sentinel_password" : "none");
    }
    if (reply.is_error("WRONGPASS")) return fail(Fault::redis, "wrong password or user name");
    // This error goes on to quote the arguments, and so the password.
    if (reply.text().starts_with("ERR unknown command")) {
        return fail(Fault::redis, "it does not know HELLO; Snowshed needs Redis 6.2 or later");
    }
    if (!greeting.password.empty() && reply.text().find(greeting.password) != std::string_view::npos) {
        return fail(Fault::redis, "it refused HELLO");
    }
    return fail(Fault::redis, "{}", printable(reply.text()));
}

}  // namespace

Handshake::Handshake(const Greeting& greeting, const net::Endpoint& server) : greeting_(greeting) {
    if (greeting.strays != nullptr) strays_ = greeting.strays->at(server);
    const bool carries_writes = greeting.name.empty() && greeting.strays != nullptr;
    welcome_.client_name = carries_writes ? greeting.strays->next_data_name() : greeting.name;
}

std::string Handshake::start() {
    std::vector<std::string_view> hello{"HELLO", greeting_.protocol == resp::Protocol::resp2 ? "2" : "3"};
    if (!greeting_.username.empty() || !greeting_.password.empty()) {
        const auto user = greeting_.username.empty() ? std::string_view("default") : greeting_.username;
        hello.insert(hello.end(), {"AUTH", user, greeting_.password});
    }
    hello.insert(hello.end(), {"SETNAME", welcome_.client_name});
    auto commands = resp::command(hello);
    awaited_.push_back(Step::hello);
    if (greeting_.db != 0) {
        commands += resp::command({"SELECT", std::to_string(greeting_.db)});
        awaited_.push_back(Step::select);
    }
    return commands + list_strays();
}

Expected<std::string> Handshake::on_reply(const resp::Reply& reply) {
    const auto step = awaited_.front();
    awaited_.pop_front();
    std::string next;
    if (step == Step::hello) {
        if (const auto read = read_hello(reply); !read) return fail(read.error());
    } else if (step == Step::select && reply.is_error()) {
        return fail(Fault::redis, "it refused database {}: {}", greeting_.db, printable(reply.text()));
    } else if (reply.is_error("BUSY")) {
        strays_.clear();  // left for the next connection, so that this one can carry SCRIPT KILL
    } else if (step == Step::list && !reply.is_error()) {  // an ACL may forbid it
        next = kill_strays(reply.text());
    }
    if (done() && !strays_.empty()) greeting_.strays->forget(strays_);
    return next;
}

void Handshake::leave_stray(const net::Endpoint& server) const {
    greeting_.strays->add({server, welcome_.client_id, welcome_.client_name});
}

Expected<void> Handshake::read_hello(const resp::Reply& reply) {
    if (reply.is_error()) return explain_refusal(reply, greeting_);
    welcome_.client_id = map_field(reply, "id").integer();
    welcome_.product = map_field(reply, "server").text() == "valkey" ? "Valkey" : "Redis";
    welcome_.version = printable(map_field(reply, "version").text());
    if (greeting_.needs_primary && map_field(reply, "role").text() == "replica") return fail(Fault::redis, is_replica);
    if (!is_supported(welcome_.version)) {
        return fail(Fault::redis, "its version is \"{}\"; Snowshed needs Redis 6.2 or later", welcome_.version);
    }
    return check_mode(map_field(reply, "mode").text(), greeting_.server_mode);
}

std::string Handshake::list_strays() {
    if (strays_.empty() && !greeting_.kill_inherited) return {};
    awaited_.push_back(Step::list);
    if (greeting_.kill_inherited) return resp::command({"CLIENT", "LIST", "TYPE", "normal"});
    std::vector<std::string> words{"CLIENT", "LIST", "ID"};
    for (const auto& stray : strays_) words.push_back(std::to_string(stray.id));
    return resp::command(std::vector<std::string_view>(words.begin(), words.end()));
}

std::string Handshake::kill_strays(std::string_view clients) {
    std::string commands;
    while (!clients.empty()) {
        const auto line = take_until(clients, '\n');
        const auto name = client_field(line, "name");
        if (std::ranges::find(strays_, name, &Stray::name) != strays_.end() || greeting_.strays->is_inherited(name)) {
            commands += resp::command({"CLIENT", "KILL", "ID", client_field(line, "id")});
            awaited_.push_back(Step::kill);
        }
    }
    return commands;
}

}  // namespace snowshed::redis
