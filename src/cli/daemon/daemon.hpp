#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "cli/daemon/control.hpp"
#include "cli/daemon/lineage.hpp"
#include "cli/daemon/succession.hpp"
#include "cli/settings/config.hpp"
#include "feeds/feeds.hpp"
#include "http/admin.hpp"
#include "net/port.hpp"
#include "shield/warmer.hpp"

namespace snowshed::cli {

/// The threads, the node and the ports that a file describes, serving from construction to destruction.
class Daemon {
public:
    /// An error names the setting that could not be put into effect.
    [[nodiscard]] static tl::expected<std::unique_ptr<Daemon>, Remark> start(Config config);
    ~Daemon();

    /// Reads the file again and puts it into effect, or logs why not and changes nothing.
    void reload();
    /// Stops accepting, and returns once what was accepted is answered or its time is up.
    void drain();

private:
    using Started = tl::expected<void, Remark>;

    explicit Daemon(Config config);
    Started open_node();
    Started open_background();
    Started open_proxy();
    Started keep_port(const char* setting, Expected<std::unique_ptr<net::Port>> opened,
                      std::unique_ptr<net::Port>& port, std::string_view remark = {});
    Started open_face();
    Started open_admin();
    void make_feeds();
    /// `cold` is as in `Succession`.
    void make_warmer(const std::vector<std::size_t>& cold);
    void warm_when_settled();
    [[nodiscard]] Faults find_obstacles(const Config& next) const;
    void switch_to(Config next);
    /// These three are for the node's thread.
    void replace_rules(const Config& next, const Succession& succession);
    void break_with_past(const std::vector<Key>& outdated);
    void sweep(const Key& prefix);
    template <class Part>
    void replace(std::unique_ptr<Part>& part, std::unique_ptr<Part> next);
    [[nodiscard]] tl::unexpected<Remark> blame(const char* setting, const Error& error) const;

    // Each member uses those above it.
    std::vector<std::unique_ptr<net::LoopThread>> owned_threads_;
    std::vector<net::LoopThread*> threads_;
    Config config_;
    Lineage lineage_;
    net::Allowance clients_;
    /// The admin port's, so that it answers however many clients there are.
    net::Allowance operators_;
    std::atomic<http::Phase> phase_ = http::Phase::starting;
    /// The sweeps under way, and what waits for the last of them. On the node's thread.
    std::size_t sweeps_ = 0;
    std::vector<Task> after_sweeps_;
    std::unique_ptr<Node> node_;
    /// For the next three, which the admin port reads and a reload replaces. The first two are null meanwhile.
    std::mutex mutex_;
    std::unique_ptr<feeds::Feeds> feeds_;
    std::unique_ptr<Warmer> warmer_;
    std::vector<WarmPlan> warm_plans_;
    std::unique_ptr<Control> control_;
    std::unique_ptr<net::Port> proxy_;
    std::unique_ptr<net::Port> face_;
    std::unique_ptr<net::Port> admin_;
};

}  // namespace snowshed::cli
