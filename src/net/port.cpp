#include "net/port.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <list>

#include "net/stream.hpp"

namespace snowshed::net {
namespace {

/// How long a draining port waits for a request that may already be on its way.
constexpr Duration last_call = 250ms;
constexpr std::size_t most_refused_at_once = 16;
constexpr Duration longest_refusal = 1s;

}  // namespace

/// One thread's guests.
class Port::Worker {
public:
    Worker(Port& port, Loop& loop, Admit admit)
        : port_(port),
          admit_(std::move(admit)),
          period_(std::min(port.options_.shortest_patience, Duration(4s)) / 4),
          sweep_(loop) {}

    void adopt(int descriptor, std::uint64_t id, Quota::Ticket connection, Quota::Ticket file) {
        const auto seat = seats_.insert(seats_.end(), {std::move(connection), std::move(file), nullptr});
        seat->guest = admit_(descriptor, id, [this, seat] {
            seats_.erase(seat);
            --port_.connections_;
        });
        if (!std::exchange(is_sweeping_, true)) plan_sweep();
    }

    void drain() {
        for_each([](Guest& guest) { guest.drain(); });
        period_ = last_call;
        plan_sweep();
    }

private:
    struct Seat {
        Quota::Ticket connection;
        Quota::Ticket file;
        std::unique_ptr<Guest> guest;
    };

    void for_each(const auto& visit) {
        // The one that is visited may leave the list.
        for (auto next = seats_.begin(); next != seats_.end();) visit(*next++->guest);
    }

    void plan_sweep() {
        sweep_.after(period_, [this] {
            for_each([this](Guest& guest) { guest.tick(period_); });
            port_.allowance_.return_freed_memory();
            is_sweeping_ = !seats_.empty();
            if (is_sweeping_) plan_sweep();
        });
    }

    Port& port_;
    Admit admit_;
    Duration period_;
    Timer sweep_;
    bool is_sweeping_ = false;
    std::list<Seat> seats_;
};

/// Tells clients that there is no room. On the listener's thread.
class Port::Bouncer {
public:
    Bouncer(Loop& loop, const Options& options) : loop_(loop), options_(options) {}

    /// Agrees on TLS first, and lets the client close first, so that it is sure to get the words.
    void refuse(int descriptor) {
        if (refused_.size() == most_refused_at_once) return refuse_at_once(descriptor);
        const auto place = refused_.emplace(refused_.end(), *this, descriptor);
        place->place = place;
    }

    void refuse_at_once(int descriptor) const {
        if (!options_.tls) send(descriptor, options_.refusal.data(), options_.refusal.size(), MSG_NOSIGNAL);
        close(descriptor);
    }

private:
    struct Refused final : Stream::Handler {
        Refused(Bouncer& its_bouncer, int descriptor)
            : bouncer(its_bouncer),
              stream(bouncer.loop_, *this, descriptor, bouncer.options_.tls),
              deadline(bouncer.loop_) {
            stream.output() = bouncer.options_.refusal;
            stream.finish();
            deadline.after(longest_refusal, [this] { on_closed({}); });
        }
        std::size_t on_data(std::string_view bytes) override { return bytes.size(); }
        void on_closed(const std::string& /*reason*/) override { bouncer.refused_.erase(place); }

        Bouncer& bouncer;
        Stream stream;
        Timer deadline;
        std::list<Refused>::iterator place;
    };

    Loop& loop_;
    const Options& options_;
    std::list<Refused> refused_;
};

Expected<std::unique_ptr<Port>> Port::open(const Threads& threads, Allowance& allowance, Options options,
                                           const Prepare& prepare) {
    std::unique_ptr<Port> owner(new Port(threads, allowance, std::move(options)));
    auto& port = *owner;
    for (auto* const thread : threads) {
        auto& loop = thread->loop();
        thread->call([&] { port.workers_.push_back(std::make_unique<Worker>(port, loop, prepare(loop))); });
    }
    const auto when_starved = [&port](int descriptor, bool may_keep) {
        if (may_keep && port.options_.is_vital) return port.deal(descriptor);
        port.allowance_.note(Limit::open_files, "the process has no file descriptor left");
        port.bouncer_->refuse_at_once(descriptor);
    };
    Expected<void> opened;
    threads.front()->call([&] {
        auto& loop = threads.front()->loop();
        port.bouncer_ = std::make_unique<Bouncer>(loop, port.options_);
        const auto accept = [&port](int descriptor) { port.deal(descriptor); };
        opened = Listener::open(loop, port.options_.endpoint, accept, when_starved).map([&](auto listener) {
            port.endpoint_ = listener->endpoint();
            port.listener_ = std::move(listener);
        });
    });
    if (!opened) return fail(opened.error());
    return owner;
}

Port::Port(const Threads& threads, Allowance& allowance, Options options)
    : threads_(threads), allowance_(allowance), options_(std::move(options)) {}

Port::~Port() {
    threads_.front()->call([this] {
        listener_.reset();
        bouncer_.reset();
    });
    // Each loop runs its tasks in order, so every socket that was dealt has been adopted by then.
    for (std::size_t i = 0; i < workers_.size(); ++i) threads_[i]->call([&] { workers_[i].reset(); });
}

void Port::deal(int descriptor) {
    auto connection = allowance_.connections.take();
    auto file = connection ? allowance_.descriptors.take() : nullptr;
    if (!file) {
        allowance_.note(connection ? Limit::open_files : Limit::max_connections,
                        fmt::format("no room for another connection to {}", endpoint_.to_string()));
        return bouncer_->refuse(descriptor);
    }
    ++connections_;
    const auto turn = dealt_++ % threads_.size();
    // A task must be copyable, so the tickets travel as plain pointers.
    threads_[turn]->loop().post(
        [worker = workers_[turn].get(), descriptor, id = dealt_, connection = connection.release(),
         file = file.release()] { worker->adopt(descriptor, id, Quota::Ticket(connection), Quota::Ticket(file)); });
}

void Port::stop_listening() {
    threads_.front()->call([this] {
        if (listener_) listener_->accept_waiting();
        listener_.reset();
    });
}

void Port::drain() {
    stop_listening();
    for (std::size_t i = 0; i < workers_.size(); ++i) threads_[i]->call([&] { workers_[i]->drain(); });
}

}  // namespace snowshed::net
