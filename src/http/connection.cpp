#include "http/connection.hpp"

namespace snowshed::http {
namespace {

using Afterwards = Response::Afterwards;

/// A client that does not read, or that pipelines behind a miss, gets this much memory each way and then waits.
constexpr std::size_t backlog_limit = std::size_t{256} << 10U;

}  // namespace

Connection::Connection(net::Loop& loop, int descriptor, const Service& service,
                       std::function<void(Connection&)> on_gone)
    : loop_(loop), service_(service), on_gone_(std::move(on_gone)), stream_(loop, *this, descriptor, nullptr) {}

Response Connection::respond() {
    if (winding_down_ && !mid_request_) afterwards_ = Afterwards::close;
    return {stream_.output(), head_only_, afterwards_};
}

Connection::Later Connection::defer() {
    deferred_ = true;
    auto resume = lifetime_.guard([this](const Writer& write) {
        deferred_ = false;
        stalled_ = {};
        mid_request_ = stream_.has_input();
        write(respond());
        carry_on();
    });
    return [&loop = loop_, resume](Writer write) {
        loop.post([resume = resume, write = std::move(write)]() mutable { resume(write); });
    };
}

std::size_t Connection::on_data(std::string_view bytes) {
    auto rest = bytes;
    while (!rest.empty() && !deferred_ && afterwards_ != Afterwards::close && stream_.unsent() < backlog_limit) {
        const auto [status, size, request] = parse_request(rest);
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
        service_(request, *this);
    }
    if (deferred_ || (!rest.empty() && afterwards_ != Afterwards::close)) {
        held_ = true;
        stream_.hold(backlog_limit);
        // If the socket takes all of the output at once, the stream has no backlog to report the end of.
        if (!deferred_)
            loop_.post(lifetime_.guard([this] {
                if (stream_.unsent() == 0) on_drained();
            }));
    } else if (afterwards_ == Afterwards::close || input_ended_) {
        stream_.finish();
    }
    return bytes.size() - rest.size();
}

void Connection::carry_on() {
    if (deferred_) return;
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

void Connection::on_closed(const std::string&) {
    std::exchange(on_gone_, nullptr)(*this);
}

void Connection::refuse(Status status) {
    head_only_ = false;
    afterwards_ = Afterwards::close;
    respond().status(status).explain(name_of(status));
    stream_.finish();
}

void Connection::finish_if_idle() {
    if (!held_ && !stream_.has_input()) stream_.finish();
}

void Connection::tick(Duration elapsed, const Patience& patience) {
    const auto unsent = stream_.unsent();
    if (std::exchange(unsent_at_tick_, unsent) != unsent || deferred_) stalled_ = {};
    // The first tick may come just after the last progress, so it does not count.
    const auto at_least = std::exchange(stalled_, stalled_ + elapsed);
    if (at_least >= patience.idle) return on_closed("idle");
    if (at_least >= patience.request && mid_request_ && !held_ && afterwards_ != Afterwards::close) {
        refuse(Status::request_timeout);
    }
}

}  // namespace snowshed::http
