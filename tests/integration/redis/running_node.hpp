#pragma once

#include <gmock/gmock.h>

#include <future>

#include "lab/redis_server.hpp"
#include "redis/router.hpp"

namespace snowshed::redis {

/// A deployment and a router on a thread of their own, and everything that the listener has been told.
class RunningNode final : ContactListener {
public:
    struct Heard {
        std::vector<std::string> events;  ///< Such as "contact 1", "lost 1" and "changed KEY".
        std::vector<NewContact> contacts;
        Time confirmed;
        unsigned nodes = 0;
    };

    explicit RunningNode(const std::string& url, const std::string& name = "node", Duration timeout = 10s) {
        const std::vector<std::string> prefixes{"page:", "page:home:"};
        thread_.call([&] {
            deployment_ = Deployment::open(thread_.loop(), Url::parse(url).value(), name, *this).value();
            router_.emplace(thread_.loop(), *deployment_, timeout);
            deployment_->track(prefixes);  // before the loop can make a first contact without them
        });
        track(prefixes);
    }

    ~RunningNode() {
        thread_.call([this] {
            router_.reset();
            deployment_.reset();
        });
    }

    void track(const std::vector<std::string>& prefixes) {
        await([&](const Task& done) {
            deployment_->track(prefixes);
            deployment_->when_tried(done);
        });
    }

    void sync() {
        await([this](const Task& done) { deployment_->sync(done); });
    }

    void report_refused_write() {
        thread_.call([this] { deployment_->report_refused_write("page:1"); });
    }

    Link link() {
        Link link{};
        thread_.call([&] { link = deployment_->reach("page:1").link; });
        return link;
    }

    Heard heard() {
        Heard copy;
        thread_.call([&] { copy = heard_; });
        return copy;
    }

    bool hears(const std::string& event) {
        return lab::eventually([&] { return std::ranges::count(heard().events, event) > 0; });
    }

    /// Gives the reply's frame, or "timeout: " or "failed: " and the error.
    std::future<std::string> send(std::initializer_list<std::string_view> args, const Router::Route& route = {}) {
        const auto promise = std::make_shared<std::promise<std::string>>();
        thread_.call([&] {
            router_->send(route, resp::command(args), [promise](const Expected<resp::Reply>& reply) {
                if (reply) return promise->set_value(std::string(reply->frame()));
                promise->set_value((reply.error().fault == Fault::timeout ? "timeout: " : "failed: ") +
                                   reply.error().message);
            });
        });
        return promise->get_future();
    }

    [[nodiscard]] const Deployment& deployment() const { return *deployment_; }

private:
    void await(const std::function<void(const Task&)>& start) {
        const auto promise = std::make_shared<std::promise<void>>();
        thread_.call([&] { start([promise] { promise->set_value(); }); });
        promise->get_future().get();
    }

    void on_contact(const NewContact& contact) override {
        heard_.contacts.push_back(contact);
        heard_.events.push_back(fmt::format("contact {}", contact.id));
    }
    void on_confirmed(ContactId, Time through) override { heard_.confirmed = through; }
    void on_lost(ContactId contact) override { heard_.events.push_back(fmt::format("lost {}", contact)); }
    void on_ended(ContactId contact) override { heard_.events.push_back(fmt::format("ended {}", contact)); }
    void on_changed(std::string_view key) override { heard_.events.push_back(fmt::format("changed {}", key)); }
    void on_flushed() override { heard_.events.emplace_back("flushed"); }
    void on_nodes_seen(unsigned nodes) override { heard_.nodes = nodes; }

    Heard heard_;
    net::LoopThread thread_{"node"};
    std::unique_ptr<Deployment> deployment_;
    std::optional<Router> router_;
};

}  // namespace snowshed::redis
