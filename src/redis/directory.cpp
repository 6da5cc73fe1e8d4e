#include "redis/directory.hpp"

namespace snowshed::redis {

Directory::Watch::Watch(Directory& directory, net::Loop& loop, Task on_change)
    : directory_(directory), loop_(loop), on_change_(lifetime_.guard(std::move(on_change))) {
    const std::lock_guard lock(directory_.mutex_);
    directory_.watches_.push_back(this);
}

Directory::Watch::~Watch() {
    const std::lock_guard lock(directory_.mutex_);
    std::erase(directory_.watches_, this);
}

Directory::Directory(Url url, net::TlsContext tls, std::string_view node)
    : url_(std::move(url)), tls_(std::move(tls)), strays_(node) {}

Expected<std::unique_ptr<Directory>> Directory::open(Url url, std::string_view node) {
    auto tls = url.tls ? net::make_tls_client(url.tls_files) : net::TlsContext();
    if (!tls) return fail(tls.error());
    return std::unique_ptr<Directory>(new Directory(std::move(url), std::move(*tls), node));
}

Greeting Directory::greeting(std::string_view job) const {
    return {.server_mode = is_cluster() ? Url::Mode::cluster : Url::Mode::standalone,
            .username = url_.username,
            .password = url_.password,
            .name = strays_.name_for(job)};
}

Greeting Directory::data_greeting(Database db, resp::Protocol protocol) {
    auto data = greeting({});
    data.protocol = protocol;
    data.db = db;
    data.name.clear();
    data.strays = &strays_;
    data.needs_primary = !is_cluster();  // where a replica redirects
    return data;
}

std::shared_ptr<const Layout> Directory::layout() const {
    const std::lock_guard lock(mutex_);
    return layout_;
}

void Directory::publish(std::shared_ptr<const Layout> layout) {
    const std::lock_guard lock(mutex_);
    if (*layout == *layout_) return;
    layout_ = std::move(layout);
    version_.fetch_add(1, std::memory_order_release);
    for (const auto* watch : watches_) watch->loop_.post(watch->on_change_);
}

}  // namespace snowshed::redis
