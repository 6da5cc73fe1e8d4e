#include "origins/origin.hpp"

#include "base/text.hpp"
#include "base/thread_pool.hpp"
#include "origins/backend/backend.hpp"
#include "origins/backend/url.hpp"
#include "origins/drivers/drivers.hpp"
#include "origins/http/backend.hpp"
#include "origins/sql/backend.hpp"

namespace snowshed::origins {
namespace {

constexpr Duration longest_list = 10min;

class ThreadedOrigin final : public Origin, public std::enable_shared_from_this<ThreadedOrigin> {
public:
    ThreadedOrigin(std::string_view name, std::string url, Millis timeout, std::unique_ptr<Backend> backend)
        : name_(name), url_(std::move(url)), timeout_(timeout), backend_(std::move(backend)), threads_(name_) {}
    ~ThreadedOrigin() override { closing_.request_stop(); }

    [[nodiscard]] std::string safe_url() const override { return url_; }

    void retire() override { backend_->retire(); }

    OrSettingFault<std::shared_ptr<Loader>> loader(const KeyPattern& pattern, const Source& source) override {
        return fetcher(pattern, source).map([this](std::unique_ptr<Fetcher> made) -> std::shared_ptr<Loader> {
            return std::make_shared<RuleLoader>(shared_from_this(), std::move(made));
        });
    }

    Expected<std::string> check() override {
        Wait wait(Clock::now() + timeout_);
        return explained(backend_->check(wait), wait).map(printable);
    }

    Expected<void> check(const KeyPattern& pattern, const Source& source) override {
        const auto made = fetcher(pattern, source);
        if (!made) return fail(Fault::input, "{}: {}", made.error().setting, made.error().message);
        Wait wait(Clock::now() + timeout_);
        return explained((*made)->check(wait), wait);
    }

    KeyList list(const KeyPattern& pattern, const std::string& query) override {
        return [self = shared_from_this(), pattern, query](const std::stop_token& stop,
                                                           const TakeKey& take) -> Expected<void> {
            Wait wait(Clock::now() + longest_list, stop);
            const auto listed = self->backend_->list(pattern, query, take, wait);
            if (listed) return {};
            if (wait.is_over()) return fail(Fault::timeout, "{} did not finish the list in ten minutes", self->name_);
            return fail(listed.error().fault, "{}", printable(listed.error().message));
        };
    }

private:
    class RuleLoader final : public Loader {
    public:
        RuleLoader(std::shared_ptr<ThreadedOrigin> origin, std::shared_ptr<Fetcher> fetcher)
            : origin_(std::move(origin)), fetcher_(std::move(fetcher)) {}

        [[nodiscard]] std::size_t batch_limit() const override { return fetcher_->batch_limit(); }

        // The task must not own the origin, whose destructor waits for it.
        void load(LoadRequest request, Done done) override {
            origin_->threads_.submit([origin = origin_.get(), fetcher = fetcher_, request = std::move(request),
                                      done = std::move(done)] { done(origin->run(*fetcher, request)); });
        }

    private:
        std::shared_ptr<ThreadedOrigin> origin_;
        std::shared_ptr<Fetcher> fetcher_;
    };

    OrSettingFault<std::unique_ptr<Fetcher>> fetcher(const KeyPattern& pattern, const Source& source) {
        if (pattern.has_wildcard()) {
            return bad_setting("key",
                               "a * cannot be loaded, since the origin is never told what it matched: write {{name}}");
        }
        return backend_->fetcher(pattern, source);
    }

    LoadResult run(Fetcher& fetcher, const LoadRequest& request) const {
        Wait wait(request.deadline, request.stop, closing_.get_token());
        try {
            auto result = explained(fetcher.fetch(request.keys, wait), wait);
            if (!result) return result;
            for (auto& loaded : *result) {
                if (loaded.state == Loaded::State::failed) loaded.bytes = printable(loaded.bytes);
            }
            return result;
        } catch (const std::bad_alloc&) {
            return fail(Fault::system, "out of memory");
        }
    }

    template <class T>
    [[nodiscard]] Expected<T> explained(Expected<T> result, const Wait& wait) const {
        if (result) return result;
        if (wait.is_over()) return fail(Fault::timeout, "{} did not answer within {} ms", name_, timeout_.count());
        return fail(result.error().fault, "{}", printable(result.error().message));
    }

    std::string name_;
    std::string url_;
    Millis timeout_;
    std::unique_ptr<Backend> backend_;
    std::stop_source closing_;
    ThreadPool threads_;
};

std::unique_ptr<Backend> make_backend(const Url& url, Millis timeout) {
    switch (url.kind) {
        case Url::Kind::mysql:
            return sql::make_backend(mysql_driver(url), timeout);
        case Url::Kind::postgres:
            return sql::make_backend(postgres_driver(url), timeout);
        case Url::Kind::sqlite:
            return sql::make_backend(sqlite_driver(url), timeout);
        case Url::Kind::http:
            break;
    }
    return http::make_backend(url);
}

}  // namespace

Expected<std::shared_ptr<Origin>> open(std::string_view name, std::string_view url, const OriginOptions& options,
                                       const std::filesystem::path& base_folder) {
    const auto parsed = Url::parse(url, base_folder);
    if (!parsed) return fail(parsed.error());
    return std::make_shared<ThreadedOrigin>(printable(name), parsed->shown, options.timeout,
                                            make_backend(*parsed, options.timeout));
}

}  // namespace snowshed::origins
