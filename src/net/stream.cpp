// Input is read into one buffer for the whole thread, and only what the handler leaves is copied to the stream's
// own, so an idle connection holds no memory. The pump outlives its stream for as long as a call is under way.
#include "net/stream.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <vector>

#include "net/address.hpp"
#include "net/transport.hpp"
#include "net/watcher.hpp"

namespace snowshed::net {
namespace {

constexpr std::size_t read_size = std::size_t{128} << 10U;
constexpr Duration longest_linger = 250ms;
constexpr std::size_t kept_capacity = std::size_t{512} << 10U;
/// Past this, output piles up until the next flush, so that a quick reader's large replies cannot hold the thread.
constexpr std::size_t most_written_early = std::size_t{16} << 20U;

/// Drops the used front of a buffer, seldom enough that the copying stays linear.
void discard_front(std::string& buffer, std::size_t& used) {
    if (used < buffer.size() - used) return;
    buffer.erase(0, used);
    used = 0;
    if (buffer.empty() && buffer.capacity() > kept_capacity) buffer.shrink_to_fit();
}

}  // namespace

class Stream::Pump : public std::enable_shared_from_this<Pump> {
public:
    Pump(Stream& stream, Loop& loop, Handler& handler) : stream_(&stream), loop_(loop), handler_(handler) {}

    void adopt(int descriptor, const TlsContext& tls) {
        watch_socket(descriptor);
        transport_.emplace(descriptor, tls, "");
        update_interest();
    }

    void connect(const Endpoint& endpoint, const TlsContext& tls) {
        dialling_ = std::make_unique<Dialling>(Dialling{.tls = tls, .name = endpoint.host});
        if (dialling_->name.empty()) dialling_->name = "localhost";
        resolve(loop_, endpoint, [self = shared_from_this()](Addresses found) {
            if (self->stream_ == nullptr) return;
            if (!found) return self->close(found.error().message);
            self->dialling_->untried.assign(found->rbegin(), found->rend());
            self->dial(0);
        });
    }

    void detach() {
        stream_ = nullptr;
        shut();
    }

    void plan_flush() {
        loop_.before_waiting([self = shared_from_this()] { self->flush(); });
    }

    void hold(std::size_t read_ahead) {
        held_ = true;
        read_ahead_ = read_ahead;
        update_interest();
    }

    void release() {
        if (!std::exchange(held_, false)) return;
        loop_.post([self = shared_from_this()] { self->deliver({}); });
    }

    void finish() {
        finishing_ = true;
        (void)stream_->output();
    }

    void shut() {
        transport_.reset();
        watcher_.reset();
        lingering_.reset();
    }

    [[nodiscard]] std::size_t write_early(std::span<const std::string_view> pieces) {
        if (!transport_ || write_status_ != Status::moved || written_early_ >= most_written_early) return 0;
        const auto written = transport_->try_write(pieces);
        // The flush finds out why nothing went.
        written_early_ += written > 0 ? written : most_written_early;
        return written;
    }

    [[nodiscard]] bool is_handshaking() const { return transport_ && transport_->is_handshaking(); }

private:
    using Status = Transport::Status;
    struct Dialling {
        TlsContext tls;
        std::string name;
        std::vector<Address> untried;
    };

    void watch_socket(int descriptor) {
        watcher_.emplace(loop_, descriptor, [this](Watcher::Events ready) { shared_from_this()->on_ready(ready); });
    }

    void dial(int last_error) {
        for (auto& untried = dialling_->untried; !untried.empty();) {
            const auto address = untried.back();
            untried.pop_back();
            const int descriptor = address.open_socket();
            last_error = errno;
            if (descriptor < 0) continue;
            watch_socket(descriptor);
            if (::connect(descriptor, address.get(), address.size) == 0 || errno == EINPROGRESS) {
                return watcher_->watch({.write = true});
            }
            last_error = errno;
        }
        close(system_message(last_error));
    }

    void finish_dialling() {
        int error = 0;
        socklen_t size = sizeof(error);
        getsockopt(watcher_->descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
        if (error != 0) return dial(error);
        transport_.emplace(watcher_->descriptor(), dialling_->tls, dialling_->name);
        dialling_.reset();
        flush();
    }

    void on_ready(Watcher::Events ready) {
        if (dialling_) return finish_dialling();
        if (lingering_) return discard_input();
        if (ready.read || read_wants_write_) read();
        if (ready.write || write_status_ == Status::wants_read) flush();
    }

    void read() {
        static thread_local std::vector<char> space(read_size);
        const auto step = transport_->read(space);
        read_wants_write_ = step.status == Status::wants_write;
        if (step.status == Status::failed) return close(transport_->failure());
        if (step.status == Status::moved) return deliver({space.data(), step.bytes});
        if (step.status == Status::ended && (std::exchange(ended_, true) || !(finishing_ || handler_.on_end()))) {
            return close("the peer closed the connection");
        }
        update_interest();
    }

    void deliver(std::string_view arrived) {
        if (!transport_) return;
        if (finishing_) return update_interest();
        // Most replies leave at once, so they too can share one buffer, which stays in the processor's cache.
        static thread_local std::string replies;
        const bool borrows = stream_->output_.empty();
        if (borrows) stream_->output_.swap(replies);
        offer(arrived);
        flush();
        if (borrows && stream_ != nullptr && stream_->output_.empty()) stream_->output_.swap(replies);
    }

    void offer(std::string_view arrived) {
        stream_->flush_planned_ = true;  // the flush below spares the handler's replies a turn in the queue
        auto& input = stream_->input_;
        auto& consumed = stream_->consumed_;
        const bool is_direct = !stream_->has_input() && !held_;
        if (!is_direct) input.append(arrived);
        const auto offered = is_direct ? arrived : std::string_view(input).substr(consumed);
        const auto used = held_ || offered.empty() ? 0 : handler_.on_data(offered);
        if (stream_ == nullptr) return;
        if (!is_direct) {
            consumed += used;
            discard_front(input, consumed);
        } else if (used < arrived.size()) {
            input.append(arrived.substr(used));
        }
    }

    void flush() {
        if (stream_ == nullptr) return;
        stream_->flush_planned_ = false;
        const auto piled_up = std::exchange(written_early_, 0) + stream_->unsent();
        if (!transport_) return;
        // An owner may have paused over this much, even if a quick peer now takes it all at once.
        const bool was_backed_up =
            std::exchange(write_status_, Status::moved) != Status::moved || piled_up > kept_capacity;
        while (stream_->unsent() > 0 && write_status_ == Status::moved) {
            const auto step = transport_->write(std::string_view(stream_->output_).substr(stream_->sent_));
            stream_->sent_ += step.bytes;
            write_status_ = step.status;
        }
        if (write_status_ == Status::failed) return close(transport_->failure());
        if (write_status_ == Status::ended) return close("the peer closed the connection");
        stream_->drop_sent();
        if (finishing_ && stream_->unsent() == 0) return linger();
        update_interest();
        if (was_backed_up && stream_->unsent() == 0) handler_.on_drained();
        if (transport_) handler_.on_flushed();
    }

    /// Closing with unread input would reset the connection, and could take the last replies with it.
    void linger() {
        if (ended_) return close("finished");
        transport_.reset();
        shutdown(watcher_->descriptor(), SHUT_WR);
        watcher_->watch({.read = true});
        lingering_ = std::make_unique<Timer>(loop_);
        lingering_->after(longest_linger, [this] { shared_from_this()->close("finished"); });
    }

    void discard_input() {
        std::array<char, 16384> space;
        const auto bytes = recv(watcher_->descriptor(), space.data(), space.size(), 0);
        if (bytes == 0 || (bytes < 0 && errno != EAGAIN)) close("finished");
    }

    void update_interest() {
        if (!transport_) return;
        const bool full = held_ && !finishing_ && stream_->buffered() >= read_ahead_;
        watcher_->watch({.read = !ended_ && !full, .write = write_status_ == Status::wants_write || read_wants_write_});
    }

    void close(std::string reason) {  // a copy, since it may be the transport's
        shut();
        if (stream_ != nullptr) handler_.on_closed(reason);
    }

    Stream* stream_;
    Loop& loop_;
    Handler& handler_;
    std::optional<Watcher> watcher_;
    std::optional<Transport> transport_;
    std::unique_ptr<Dialling> dialling_;
    std::unique_ptr<Timer> lingering_;

    std::size_t read_ahead_ = 0;
    std::size_t written_early_ = 0;
    Status write_status_ = Status::moved;
    bool read_wants_write_ = false;
    bool held_ = false;
    bool ended_ = false;
    bool finishing_ = false;
};

Stream::Stream(Loop& loop, Handler& handler, int descriptor, const TlsContext& tls)
    : pump_(std::make_shared<Pump>(*this, loop, handler)) {
    pump_->adopt(descriptor, tls);
}

Stream::Stream(Loop& loop, Handler& handler, const Endpoint& endpoint, const TlsContext& tls)
    : pump_(std::make_shared<Pump>(*this, loop, handler)) {
    pump_->connect(endpoint, tls);
}

Stream::~Stream() {
    pump_->detach();
}

void Stream::plan_flush() {
    flush_planned_ = true;
    pump_->plan_flush();
}

void Stream::drop_sent() {
    const bool is_much = sent_ > kept_capacity;
    discard_front(output_, sent_);
    // Or a peer that stops reading near the end of a large reply would keep the pages of all of it.
    if (is_much && sent_ == 0) output_.shrink_to_fit();
}

void Stream::insert(std::span<const Insert> inserts) {
    // What lies before the first insert stays where it is: it may be a long backlog.
    const auto first = inserts.front().at;
    const auto tail = output().substr(first);
    output_.resize(first);
    std::vector<std::string_view> pieces{std::string_view(output_).substr(sent_)};
    pieces.reserve(2 * inserts.size() + 1);
    auto size = tail.size();
    for (std::size_t i = 0; i < inserts.size(); ++i) {
        const auto& [at, bytes] = inserts[i];
        pieces.push_back(bytes);
        pieces.push_back(
            std::string_view(tail).substr(at - first, i + 1 < inserts.size() ? inserts[i + 1].at - at : size));
        size += bytes.size();
    }

    auto written = pump_->write_early(pieces);
    const auto take_written = [&written](std::size_t most) {
        const auto taken = std::min(written, most);
        written -= taken;
        return taken;
    };
    sent_ += take_written(unsent());
    if (unsent() == 0) drop_sent();
    output_.reserve(output_.size() + size - written);
    for (const auto piece : std::span(pieces).subspan(1)) output_ += piece.substr(take_written(piece.size()));
}

void Stream::hold(std::size_t read_ahead) {
    pump_->hold(read_ahead);
}

void Stream::release() {
    pump_->release();
}

std::string Stream::take_input() {
    input_.erase(0, std::exchange(consumed_, 0));
    return std::exchange(input_, {});
}

void Stream::discard_input() {
    std::string().swap(input_);
    consumed_ = 0;
}

void Stream::abort() {
    pump_->shut();
    discard_input();
    discard_output();
}

void Stream::trim() {
    if (input_.empty()) input_.shrink_to_fit();
    if (output_.empty()) output_.shrink_to_fit();
    release_slack();
}

void Stream::release_slack() {
    static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    for (auto* const buffer : {&input_, &output_}) {
        auto slack = buffer->capacity() - buffer->size();
        if (slack <= kept_capacity) continue;
        void* start = buffer->data() + buffer->size() + 1;
        if (std::align(page, page, start, --slack) != nullptr) madvise(start, slack / page * page, MADV_DONTNEED);
    }
}

bool Stream::is_handshaking() const {
    return pump_->is_handshaking();
}

void Stream::finish() {
    pump_->finish();
}

}  // namespace snowshed::net
