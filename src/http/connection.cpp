#include "http/connection.hpp"

namespace snowshed::http {
namespace {

using Afterwards = Response::Afterwards;

/// A client that does not read, or that pipelines behind a miss, gets this much memory each way and then waits.
constexpr std::size_t backlog_limit = std::size_t{256} << 10U;

}  // namespace

Connection::Connection(net::Loop& loop, int descriptor, const Site& site, Task on_gone)
    : loop_(loop),
      site_(site),
      on_gone_(std::move(on_gone)),
      share_(site.allowance),
      stream_(loop, *this, descriptor, nullptr) {}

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
        site_.service(request, *this);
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

void Connection::on_flushed() {
    share_.set(stream_.unsent() + stream_.buffered());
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
    if (std::exchange(unsent_at_tick_, unsent) != unsent || deferred_) stalled_ = {};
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
