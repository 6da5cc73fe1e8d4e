// The checks of the target `text`. Each takes what follows the letter that chose it.
#pragma once

#include "fuzz/input.hpp"
#include "fuzz/target.hpp"

namespace snowshed::fuzz {

void check_http_request(Input& input);
void check_form(Input& input);

void check_query(Input& input);
void check_cell(Input& input);

void check_endpoint(Input& input);
void check_redis_url(Input& input);
void check_origin_url(Input& input);
void check_origin_path(Input& input);
void check_variables(Input& input);

void check_canal(Input& input);
void check_debezium(Input& input);

void check_id_file(Input& input);
void check_bookmark(Input& input);
void check_hot_list(Input& input);
void check_signal(Input& input);

void check_command(Input& input);
void check_shard_replies(Input& input);
void check_topology(Input& input);

}  // namespace snowshed::fuzz
