#include "drill/open_loop.hpp"

#include <deque>

#include "net/stream.hpp"
#include "resp/reply.hpp"
#include "resp/writer.hpp"

namespace snowshed::drill {

class OpenLoop::Sender {
public:
    Sender(net::Loop& loop, const Schedule& schedule, const std::vector<std::uint16_t>& ports, Time start)
        : answers(schedule.ids.size()), loop_(loop), schedule_(schedule), start_(start), timer_(loop) {
        for (const auto port : ports) {
            auto& pool = pools_.emplace_back(port);
            while (pool.all.size() < opened_ahead) pool.idle.push_back(&pool.all.emplace_back(*this, pool));
        }
        timer_.at(start, [this] { send_due(); });
    }

    std::vector<Answer> answers;
    std::size_t ended = 0;

private:
    static constexpr std::size_t opened_ahead = 256;
    static constexpr std::size_t most_connections = 2048;
    struct Pool;

    struct Connection final : net::Stream::Handler {
        Connection(Sender& owner, Pool& home)
            : sender(owner), pool(home), stream(owner.loop_, *this, {.host = "127.0.0.1", .port = home.port}, {}) {}

        std::size_t on_data(std::string_view bytes) override {
            const auto now = Clock::now();
            std::size_t used = 0;
            while (!awaited.empty() && scanner.scan(bytes.substr(used)) == resp::ReplyScanner::Status::complete) {
                const resp::Reply reply(bytes.substr(used, scanner.size()));
                used += scanner.size();
                if (sender.schedule_.is_numbered && reply.is_integer()) {
                    if (const auto found = std::ranges::find(awaited, static_cast<std::size_t>(reply.integer()));
                        found != awaited.end()) {
                        std::swap(*found, awaited.front());
                    }
                    continue;
                }
                sender.record(awaited.front(), reply.frame(), now);
                awaited.pop_front();
                if (awaited.empty()) pool.idle.push_back(this);
            }
            return used;
        }

        void on_closed(const std::string&) override {
            closed = true;
            std::erase(pool.idle, this);
            sender.ended += awaited.size();
        }

        Sender& sender;
        Pool& pool;
        net::Stream stream;
        resp::ReplyScanner scanner;
        std::deque<std::size_t> awaited;
        bool closed = false;
    };

    struct Pool {
        explicit Pool(std::uint16_t node_port) : port(node_port) {}

        std::uint16_t port;
        std::deque<Connection> all;
        std::vector<Connection*> idle;
        std::size_t turn = 0;
    };

    Connection& take(Pool& pool) {
        if (!pool.idle.empty()) {
            auto& connection = *pool.idle.back();
            pool.idle.pop_back();
            return connection;
        }
        if (!schedule_.is_numbered && pool.all.size() < most_connections) return pool.all.emplace_back(*this, pool);
        return pool.all[pool.turn++ % pool.all.size()];
    }

    void send_due() {
        const auto due = std::min(answers.size(), schedule_.requests_in(Clock::now() - start_) + 1);
        for (std::size_t offset = 0; offset < pools_.size(); ++offset) {
            Connection* connection = nullptr;
            std::size_t sent = 0;
            for (auto request = next_ + offset; request < due; request += pools_.size(), ++sent) {
                if (sent % schedule_.pipeline == 0) connection = &take(pools_[request % pools_.size()]);
                send(*connection, request);
            }
        }
        next_ = due;
        if (next_ < answers.size()) timer_.at(start_ + schedule_.time_of(next_), [this] { send_due(); });
    }

    void send(Connection& connection, std::size_t request) {
        if (connection.closed) {
            ++ended;
            return;
        }
        connection.awaited.push_back(request);
        if (!schedule_.is_numbered) return write_get(connection.stream.output(), schedule_.ids[request]);
        connection.stream.output() += resp::command({"GET", key_of(schedule_.ids[request]), std::to_string(request)});
    }

    void record(std::size_t request, std::string_view reply, Time now) {
        answers[request] = {judge(schedule_.ids[request], reply), now - start_ - schedule_.time_of(request)};
        ++ended;
    }

    net::Loop& loop_;
    const Schedule& schedule_;
    Time start_;
    std::deque<Pool> pools_;
    std::size_t next_ = 0;
    Timer timer_;
};

OpenLoop::OpenLoop(const Schedule& schedule, const std::vector<std::uint16_t>& ports, Time start) {
    thread_.call([&] { sender_ = std::make_unique<Sender>(thread_.loop(), schedule, ports, start); });
}

OpenLoop::~OpenLoop() {
    thread_.call([this] { sender_.reset(); });
}

bool OpenLoop::done() {
    bool done = false;
    thread_.call([&] { done = sender_->ended == sender_->answers.size(); });
    return done;
}

std::vector<Answer> OpenLoop::answers() {
    std::vector<Answer> copy;
    thread_.call([&] { copy = sender_->answers; });
    return copy;
}

}  // namespace snowshed::drill
