#include "net/watcher.hpp"

#include <unistd.h>
#include <uv.h>

namespace snowshed::net {

struct Watcher::Handle {
    uv_poll_t poll;
    Events wanted;
    std::function<void(Events)> on_ready;
};

Watcher::Watcher(Loop& loop, int descriptor, std::function<void(Events)> on_ready)
    : descriptor_(descriptor), handle_(new Handle{.on_ready = std::move(on_ready)}) {
    // This fails only when the kernel can watch no more; the descriptor is then never ready, and deadlines end it.
    if (uv_poll_init(loop.native(), &handle_->poll, descriptor) == 0) handle_->poll.data = handle_;
}

Watcher::~Watcher() {
    if (handle_->poll.data == nullptr) {
        delete handle_;
    } else {
        uv_close(reinterpret_cast<uv_handle_t*>(&handle_->poll),
                 [](uv_handle_t* closed) { delete static_cast<Handle*>(closed->data); });
    }
    close(descriptor_);
}

void Watcher::watch(Events wanted) {
    if (wanted == handle_->wanted || handle_->poll.data == nullptr) return;
    handle_->wanted = wanted;
    const int mask = (wanted.read ? UV_READABLE : 0) | (wanted.write ? UV_WRITABLE : 0);
    uv_poll_start(&handle_->poll, mask, [](uv_poll_t* poll, int status, int events) {
        auto& handle = *static_cast<Handle*>(poll->data);
        if (status < 0) {
            // libuv has stopped watching. The next read or write tells what went wrong.
            handle.wanted = {};
            events = UV_READABLE | UV_WRITABLE;
        }
        handle.on_ready({.read = (events & UV_READABLE) != 0, .write = (events & UV_WRITABLE) != 0});
    });
}

}  // namespace snowshed::net
