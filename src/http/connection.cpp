#include "http/connection.hpp"

namespace snowshed::http {
namespace {

using Afterwards = Response::Afterwards;

/// A client that does not read, or that pipelines behind a miss, gets this much memory each way and then waits.
constexpr std::size_t backlog_limit = std::size_t{256} << 10U;
constexpr std::size_t most_waiting = 128;

}  // namespace

Connection::Connection(net::Loop& loop, int descriptor, const Site& site, Task on_gone)
    : loop_(loop),
      site_(site),
      on_gone_(std::move(on_gone)),
      share_(site.allowance),
      stream_(loop, *this, descriptor, nullptr) {}

Response Connection::respond() {
    if (winding_down_ && !mid_request_) afterwards_ = Afterwards::close;
    if (waiting_.empty()) return {stream_, head_only_, afterwards_};
    return {waiting_.emplace_back(Waiting{.is_ready = true}).text, head_only_, afterwards_};
}

Connection::Later Connection::defer() {
    auto resume = lifetime_.guard(
        [this, &own = waiting_.emplace_back(), head_only = head_only_, afterwards = afterwards_](const Writer& write) {
            stalled_ = {};
            mid_request_ = stream_.has_input();
            const bool is_last = &own == &waiting_.back();
            if (is_last && winding_down_ && !mid_request_) afterwards_ = Afterwards::close;
            const auto then = is_last ? afterwards_ : afterwards;
            write(&own == &waiting_.front() ? Response(stream_, head_only, then) : Response(own.text, head_only, then));
            own.is_ready = true;
            waiting_bytes_ += own.text.size();
            send_ready();
        });
    return [&loop = loop_, resume](Writer write) {
        loop.post([resume = resume, write = std::move(write)]() mutable { resume(write); });
    };
}

void Connection::send_ready() {
    for (; !waiting_.empty() && waiting_.front().is_ready; waiting_.pop_front()) {
        stream_.append(waiting_.front().text);
        waiting_bytes_ -= waiting_.front().text.size();
    }
    // Responses that wait count against `client_memory` too.
    waiting_.empty() ? carry_on() : on_flushed();
}

bool Connection::has_room() const {
    if (stream_.unsent() + waiting_bytes_ >= backlog_limit) return false;
    return waiting_.empty() || (waiting_.size() < most_waiting && !site_.allowance.is_tight());
}

std::size_t Connection::on_data(std::string_view bytes) {
    auto rest = bytes;
    while (!rest.empty() && afterwards_ != Afterwards::close && has_room()) {
        const auto [status, size, request] = parse_request(rest);
        const bool is_read =
            status == Status::ok && size > 0 && (request.method == Method::get || request.method == Method::head);
        if (!is_read && !waiting_.empty()) break;
        if (status != Status::ok) {
            refuse(status);
            return bytes.size();
        }
        if (size == 0) {
            if (!std::exchange(mid_request_, true)) stalled_ = {};
            if (input_ended_) stream_.finish();
            return bytes.size() - rest.size();
        }
        rest.remove_prefix(size);
        stalled_ = {};
        mid_request_ = !rest.empty();
        head_only_ = request.method == Method::head;
        afterwards_ = !request.keep_alive   ? Afterwards::close
                      : request.is_http_1_0 ? Afterwards::say_keep_alive
                                            : Afterwards::stay_open;
        site_.service(request, *this);
        if (waiting_.empty()) continue;
        waiting_bytes_ += waiting_.back().text.size();
        if (!is_read) break;
    }
    if (!waiting_.empty() || (!rest.empty() && afterwards_ != Afterwards::close)) {
        held_ = true;
        stream_.hold(backlog_limit);
        // If the socket takes all of the output at once, the stream has no backlog to report the end of.
        if (waiting_.empty())
            loop_.post(lifetime_.guard([this] {
                if (stream_.unsent() == 0) on_drained();
            }));
    } else if (afterwards_ == Afterwards::close || input_ended_) {
        stream_.finish();
    }
    return bytes.size() - rest.size();
}

void Connection::carry_on() {
    if (!waiting_.empty()) return;
    if (afterwards_ == Afterwards::close || (input_ended_ && !stream_.has_input())) return stream_.finish();
    held_ = false;
    stream_.release();
}

bool Connection::on_end() {
    input_ended_ = true;
    if (!held_) stream_.finish();
    return true;
}

void Connection::on_drained() {
    stalled_ = {};
    if (held_) carry_on();
}

void Connection::on_flushed() {
    share_.set(stream_.weight() + waiting_bytes_);
    if (share_.must_go()) cut_off(net::Limit::client_memory, "HTTP responses have filled client_memory");
}

void Connection::cut_off(net::Limit limit, std::string_view words) {
    site_.allowance.note(limit, words);
    on_closed({});
}

void Connection::on_closed(const std::string&) {
    std::exchange(on_gone_, nullptr)();
}

void Connection::refuse(Status status) {
    site_.allowance.note(status == Status::request_timeout ? net::Limit::stall_timeout : net::Limit::request,
                         name_of(status));
    head_only_ = false;
    afterwards_ = Afterwards::close;
    respond().status(status).explain(name_of(status));
    stream_.finish();
}

void Connection::tick(Duration elapsed) {
    const auto& patience = site_.patience;
    if (winding_down_ && !held_ && !stream_.has_input()) stream_.finish();
    const auto unsent = stream_.unsent();
    if (std::exchange(unsent_at_tick_, unsent) != unsent || !waiting_.empty()) stalled_ = {};
    // The first tick may come just after the last progress, so it does not count.
    const auto at_least = std::exchange(stalled_, stalled_ + elapsed);
    if (at_least == elapsed) stream_.trim();
    if (at_least >= patience.idle) return cut_off(net::Limit::idle_timeout, {});
    if (at_least >= patience.request && mid_request_ && !held_ && afterwards_ != Afterwards::close) {
        refuse(Status::request_timeout);
    }
    on_flushed();
}

}  // namespace snowshed::http
