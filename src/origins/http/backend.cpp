#include "origins/http/backend.hpp"

#include "origins/backend/pool.hpp"
#include "origins/http/client.hpp"
#include "origins/http/path.hpp"

namespace snowshed::origins::http {
namespace {

using State = Loaded::State;

/// Only a status that speaks of the server counts against its health. The rest are the fault of one key.
Expected<Loaded> interpret(Response response) {
    const auto status = response.status;
    if (status == 404 || status == 410) return Loaded{response.is_private ? State::unshared_missing : State::missing};
    if (status == 200 && response.is_too_large) return too_large();
    if (status == 200) return Loaded{response.is_private ? State::unshared : State::value, std::move(response.body)};
    auto message =
        fmt::format("the origin answered {}{}", status, status / 100 == 3 ? ", and redirects are not followed" : "");
    if (status >= 500 || status == 408 || status == 429) return fail({Fault::origin, std::move(message)});
    return bad_key(std::move(message));
}

class PathFetcher final : public Fetcher {
public:
    PathFetcher(const Url& url, Pool<Client>& idle, Path path) : url_(url), idle_(idle), path_(std::move(path)) {}

    [[nodiscard]] std::size_t batch_limit() const override { return 1; }

    LoadResult fetch(std::span<const std::string> keys, Wait& wait) override {
        if (keys.size() != 1) return fail(Fault::input, "a batch of {} keys", keys.size());
        const auto target = path_.for_key(keys.front());
        auto loaded = target ? get(*target, wait).and_then(interpret) : bad_key(target.error().message);
        if (!loaded) return fail(loaded.error());
        std::vector<Loaded> result;
        result.push_back(std::move(*loaded));
        return result;
    }

    Expected<void> check(Wait& wait) override {
        auto response =
            path_.for_key(path_.made_up_key()).and_then([&](const auto& target) { return get(target, wait); });
        // These only say that the key is made up.
        if (response && (response->status == 400 || response->status == 422)) return {};
        const auto loaded = response.and_then(interpret);
        if (!loaded) return fail(loaded.error());
        if (loaded->state == State::failed) return fail({Fault::origin, loaded->bytes});
        return {};
    }

private:
    Expected<Response> get(const std::string& target, Wait& wait) {
        auto client = idle_.take();
        if (!client) client = std::make_unique<Client>(url_);
        auto response = client->get(target, wait);
        idle_.put(std::move(client));
        return response;
    }

    const Url& url_;
    Pool<Client>& idle_;
    Path path_;
};

class HttpBackend final : public Backend {
public:
    explicit HttpBackend(Url url) : url_(std::move(url)) {}

    OrSettingFault<std::unique_ptr<Fetcher>> fetcher(const KeyPattern& pattern, const Source& source) override {
        if (!source.query.empty()) return bad_setting("query", "a query needs a database; an HTTP origin takes a path");
        if (!source.value.empty()) return bad_setting("value", "an HTTP origin has no columns: the body is the value");
        if (source.all_rows) return bad_setting("rows", "an HTTP origin has no rows: the body is the value");
        if (source.path.empty()) return bad_setting("path", "a rule that loads from an HTTP origin needs a path");
        auto path = Path::parse(source.path, pattern);
        if (!path) return bad_setting("path", "{}", path.error().message);
        return std::make_unique<PathFetcher>(url_, idle_, std::move(*path));
    }

    void retire() override { idle_.retire(); }

    Expected<std::string> check(Wait& wait) override {
        return Client(url_).connect(wait).map([this] { return std::string(url_.tls ? "HTTP, over TLS" : "HTTP"); });
    }

private:
    Url url_;
    Pool<Client> idle_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Url url) {
    return std::make_unique<HttpBackend>(std::move(url));
}

}  // namespace snowshed::origins::http
