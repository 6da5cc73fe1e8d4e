#include "net/listener.hpp"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>

#include "base/log.hpp"
#include "net/address.hpp"

namespace snowshed::net {
namespace {

/// A killed process leaves its socket file behind. Anything else at that path stays.
void remove_dead_socket(const std::string& path, const Address& address) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
    const int probe = address.open_socket();
    if (connect(probe, address.get(), address.size) != 0 && errno == ECONNREFUSED) unlink(path.c_str());
    close(probe);
}

/// Descriptors that the process sets aside for the time when it has no others. All listeners share them, so that one
/// which comes free is set aside again before any client gets it.
class SpareDescriptors {
public:
    void refill() {
        const std::scoped_lock lock(mutex_);
        for (int spare = 0; count_ < spares_.size() && (spare = eventfd(0, EFD_CLOEXEC)) >= 0;)
            spares_[count_++] = spare;
    }

    /// Closes one. Says how many there were.
    std::size_t release() {
        const std::scoped_lock lock(mutex_);
        if (count_ == 0) return 0;
        close(spares_[count_ - 1]);
        return count_--;
    }

private:
    std::mutex mutex_;
    std::array<int, 8> spares_{};
    std::size_t count_ = 0;
};

SpareDescriptors spares;

}  // namespace

Expected<std::unique_ptr<Listener>> Listener::open(Loop& loop, const Endpoint& endpoint, Accept accept,
                                                   Starved when_starved) {
    const auto addresses = resolve(endpoint);
    if (!addresses) return fail(addresses.error());
    const auto& address = addresses->front();
    if (!endpoint.path.empty()) remove_dead_socket(endpoint.path, address);

    const int descriptor = address.open_socket();
    const int yes = 1;
    Address bound;
    if (descriptor < 0 || setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
        bind(descriptor, address.get(), address.size) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
        getsockname(descriptor, bound.get(), &bound.size) != 0) {
        const auto cause = system_message(errno);
        close(descriptor);
        return fail(Fault::system, "cannot listen on {}: {}", endpoint.to_string(), cause);
    }
    return std::unique_ptr<Listener>(
        new Listener(loop, descriptor, bound.endpoint(), std::move(accept), std::move(when_starved)));
}

Listener::Listener(Loop& loop, int descriptor, Endpoint endpoint, Accept accept, Starved when_starved)
    : endpoint_(std::move(endpoint)),
      accept_(std::move(accept)),
      when_starved_(std::move(when_starved)),
      watcher_(loop, descriptor, [this](Watcher::Events) { accept_waiting(); }),
      pause_(loop) {
    if (when_starved_) spares.refill();
    watcher_.watch({.read = true});
}

Listener::~Listener() {
    if (!endpoint_.path.empty()) unlink(endpoint_.path.c_str());
}

void Listener::accept_waiting() {
    for (int left = SOMAXCONN; left > 0 && accept_one(); --left) {
    }
}

int Listener::accept_next() const {
    return accept4(watcher_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool Listener::accept_one() {
    if (when_starved_) spares.refill();
    int descriptor = accept_next();
    if (descriptor >= 0) {
        starved_ = false;
        accept_(descriptor);
        return true;
    }
    int cause = errno;
    if (const auto had = when_starved_ && (cause == EMFILE || cause == ENFILE) ? spares.release() : 0; had > 0) {
        descriptor = accept_next();
        cause = errno;
        if (descriptor >= 0) when_starved_(descriptor, had > 1);
        spares.refill();
        if (descriptor >= 0) return true;
    }
    if (cause == EMFILE || cause == ENFILE || cause == ENOBUFS || cause == ENOMEM) {
        // The connection stays queued, so the poller would call again at once, and for ever.
        if (!std::exchange(starved_, true)) {
            log::warning("cannot accept on {}: {}", endpoint_.to_string(), system_message(cause));
        }
        watcher_.watch({});
        pause_.after(50ms, [this] { watcher_.watch({.read = true}); });
    }
    return cause == ECONNABORTED;
}

}  // namespace snowshed::net
