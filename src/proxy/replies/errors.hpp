// The error replies that the daemon makes itself. Those that Redis also has are Redis's word for word, since
// clients match on them.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "core/interface/answer.hpp"
#include "resp/commands.hpp"

namespace snowshed::proxy::errors {

inline constexpr std::string_view no_auth = "-NOAUTH Authentication required.\r\n";
inline constexpr std::string_view hello_needs_auth =
    "-NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH <user> <pass> "
    "option can be used to authenticate the client and select the RESP protocol version at the same time\r\n";
inline constexpr std::string_view wrong_password = "-WRONGPASS invalid username-password pair or user is disabled.\r\n";
inline constexpr std::string_view needless_password =
    "-ERR AUTH <password> called without any password configured for the default user. Are you sure your "
    "configuration is correct?\r\n";
inline constexpr std::string_view not_in_transaction = "-ERR Command not allowed inside a transaction\r\n";
inline constexpr std::string_view syntax = "-ERR syntax error\r\n";
inline constexpr std::string_view not_an_integer = "-ERR value is not an integer or out of range\r\n";
inline constexpr std::string_view bad_protocol_number = "-ERR Protocol version is not an integer or out of range\r\n";
inline constexpr std::string_view no_such_protocol = "-NOPROTO unsupported protocol version\r\n";
inline constexpr std::string_view no_such_database = "-ERR DB index is out of range\r\n";
inline constexpr std::string_view bad_client_name =
    "-ERR Client names cannot contain spaces, newlines or special characters.\r\n";
inline constexpr std::string_view too_many_clients = "-ERR max number of clients reached\r\n";
inline constexpr std::string_view wrong_type = "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n";

inline constexpr std::string_view no_redis =
    "-ERR Snowshed has no Redis: it serves only GET, MGET, SET and DEL, on keys that match a rule\r\n";
inline constexpr std::string_view no_replication =
    "-ERR Snowshed does not carry replication: connect to Redis itself\r\n";
inline constexpr std::string_view too_many_keys =
    "-ERR a command on keys that match a rule may have at most 1048576 arguments\r\n";
inline constexpr std::string_view delete_pending =
    "-TRYAGAIN Redis has yet to confirm a delete of this key, and may still hold the old value\r\n";
inline constexpr std::string_view transaction_lost =
    "-TRYAGAIN the connection to Redis broke during this transaction, so none of it runs\r\n";

inline constexpr std::string_view no_cluster = "-ERR This instance has cluster support disabled\r\n";
inline constexpr std::string_view bad_cursor = "-ERR invalid cursor\r\n";
inline constexpr std::string_view cross_slot = "-CROSSSLOT Keys in request don't hash to the same slot\r\n";
inline constexpr std::string_view slot_is_moving = "-TRYAGAIN this key's slot is moving to another shard\r\n";
inline constexpr std::string_view subscribed_elsewhere =
    "-ERR this connection is subscribed on another shard of the Cluster: use a second connection\r\n";
inline constexpr std::string_view spans_shards =
    "-ERR this command needs every shard of the Cluster, and a transaction runs on one\r\n";
inline constexpr std::string_view not_in_cluster =
    "-ERR Snowshed does not carry WAIT, WAITAOF or CLIENT TRACKING to a Cluster\r\n";
inline constexpr std::string_view one_user_in_cluster =
    "-WRONGPASS in front of a Cluster, Snowshed admits only the user and password of its Redis URL\r\n";

/// `reason`, unless the command is unknown or has the wrong number of arguments: Redis checks those first.
[[nodiscard]] std::string refusal(const resp::Command& command, resp::Args args, std::string_view reason);
[[nodiscard]] std::string wrong_arity(std::string_view name);
/// TRYAGAIN unless a retry cannot help. Never ERR for those: phpredis reads that as a miss.
[[nodiscard]] std::string of(const Error& error);
/// For an answer whose outcome is an error.
[[nodiscard]] std::string of(const Answer& answer);

}  // namespace snowshed::proxy::errors
