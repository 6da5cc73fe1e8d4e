#pragma once

#include <functional>

#include "cli/daemon/warm_jobs.hpp"
#include "http/admin.hpp"

namespace snowshed::cli {

/// The paths of the admin port that `explain`, `invalidate` and `warm` call. Used on every connection's thread.
class Control {
public:
    struct Setup {
        /// For a call that names none.
        Database db = 0;
        bool has_redis = false;
        /// The `warm` of each rule in force that has one.
        std::function<std::vector<WarmPlan>()> warm_plans;
    };

    Control(Engine& engine, Setup setup) : engine_(engine), setup_(std::move(setup)), jobs_(engine) {}

    /// It outlives them.
    [[nodiscard]] std::vector<http::Route> routes();

private:
    /// Takes the answer's text, once, on any thread.
    using Reply = std::function<void(Expected<std::string>)>;

    using Handler = void (Control::*)(const http::Form&, const Reply&);

    void answer(Handler handler, const http::Request& request, http::Connection& connection);
    [[nodiscard]] Database db_of(const http::Form& form) const;
    [[nodiscard]] Expected<HeldRule> rule_of(const http::Form& form) const;
    void explain(const http::Form& form, const Reply& reply);
    void invalidate(const http::Form& form, const Reply& reply);
    void invalidate_keys(const http::Form& form, const Reply& reply);
    void invalidate_prefix(const Key& prefix, const Rule* named, const Reply& reply);
    void warm(const http::Form& form, const Reply& reply);
    [[nodiscard]] Expected<std::string> choose_warm_rules(const http::Form& form) const;
    [[nodiscard]] Expected<std::string> open_warm_job(const http::Form& form);

    Engine& engine_;
    Setup setup_;
    WarmJobs jobs_;
};

}  // namespace snowshed::cli
