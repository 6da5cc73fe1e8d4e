#include "shield/user_loader.hpp"

#include <snowshed/loader.hpp>

namespace snowshed {
namespace {

class RunningLoad final : public detail::RawLoad {
public:
    RunningLoad(std::shared_ptr<const KeyPattern> pattern, LoadRequest request, Loader::Done done)
        : pattern_(std::move(pattern)), request_(std::move(request)), done_(std::move(done)) {}
    ~RunningLoad() override {
        end(snowshed::fail(Fault::origin, "the loader dropped its completion without calling it"));
    }

    [[nodiscard]] LoadId id() const { return request_.id; }
    [[nodiscard]] std::size_t size() const override { return request_.keys.size(); }
    [[nodiscard]] std::stop_token stop_token() const override { return request_.stop; }

    [[nodiscard]] std::vector<std::string_view> key(std::size_t position) const override {
        std::vector<std::string_view> parts(pattern_->placeholders().size());
        (void)pattern_->match(request_.keys[position], parts);
        return parts;
    }

    void finish(std::vector<Row> rows) override {
        std::vector<Loaded> loaded(rows.size());
        for (std::size_t i = 0; i < rows.size(); ++i) {
            if (auto* const bytes = std::get_if<std::string>(&rows[i]))
                loaded[i] = {Loaded::State::value, std::move(*bytes)};
            if (const auto* const error = std::get_if<Error>(&rows[i]))
                loaded[i] = {Loaded::State::failed, error->message};
        }
        end(std::move(loaded));
    }

    void fail(std::string message) override { end(snowshed::fail({Fault::origin, std::move(message)})); }

private:
    void end(LoadResult result) {
        if (!ended_.exchange(true)) done_(std::move(result));
    }

    std::shared_ptr<const KeyPattern> pattern_;
    LoadRequest request_;
    Loader::Done done_;
    std::atomic<bool> ended_ = false;
};

struct Current {
    const Engine* engine = nullptr;
    const RunningLoad* load = nullptr;
};

thread_local Current current;

}  // namespace

std::stop_token load_stop_token() {
    return current.load != nullptr ? current.load->stop_token() : std::stop_token();
}

UserLoader::UserLoader(const Engine& engine, ThreadPool& pool, KeyPattern pattern, const detail::RawTypes& types)
    : engine_(engine),
      pool_(pool),
      pattern_(std::make_shared<const KeyPattern>(std::move(pattern))),
      load_(types.load),
      batch_limit_(types.loads_batches ? usual_batch_limit : 1) {}

LoadId UserLoader::current_load(const Engine& engine) {
    return current.engine == &engine ? current.load->id() : 0;
}

void UserLoader::load(LoadRequest request, Done done) {
    pool_.submit([this, running = std::make_shared<RunningLoad>(pattern_, std::move(request), std::move(done))] {
        current = {&engine_, running.get()};
        try {
            load_(running);
        } catch (const std::exception& error) {
            running->fail(error.what());
        } catch (...) {
            running->fail("the loader threw something that is no std::exception");
        }
        current = {};
    });
}

}  // namespace snowshed
