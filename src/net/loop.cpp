#include "net/loop.hpp"

#include <pthread.h>
#include <uv.h>

#include <csignal>
#include <future>
#include <list>
#include <mutex>
#include <vector>

#include "base/error.hpp"

namespace snowshed::net {
namespace {

thread_local const Loop* current_loop = nullptr;

void run_all(std::vector<Task>& queue, std::vector<Task>& spare) {
    spare.swap(queue);
    for (auto& task : spare) task();
    spare.clear();
}

template <class Handle>
Loop& owner(Handle* handle) {
    return *static_cast<Loop*>(handle->loop->data);
}

}  // namespace

struct Loop::State {
    struct Signal {
        uv_signal_t handle{};
        Task task;
    };

    uv_loop_t loop{};
    uv_async_t doorbell{};
    uv_prepare_t before_poll{};
    uv_check_t after_poll{};
    uv_timer_t alarm{};
    std::list<Signal> signals;

    Time poll_began;
    std::vector<Task> posted, before_waiting, running;

    std::mutex inbox_mutex;
    std::vector<Task> inbox;
};

Loop::Loop() : state_(std::make_unique<State>()) {
    auto* const loop = &state_->loop;
    int status = uv_loop_init(loop);
    if (status == 0) {
        status = uv_async_init(loop, &state_->doorbell, [](uv_async_t* handle) {
            auto& state = *owner(handle).state_;
            const std::lock_guard lock(state.inbox_mutex);
            for (auto& task : state.inbox) state.posted.push_back(std::move(task));
            state.inbox.clear();
        });
    }
    if (status != 0) throw SetupError(fmt::format("cannot start an event loop: {}", uv_strerror(status)));
    loop->data = this;
    uv_timer_init(loop, &state_->alarm);
    uv_prepare_init(loop, &state_->before_poll);
    uv_prepare_start(&state_->before_poll, [](uv_prepare_t* handle) { owner(handle).prepare(); });
    uv_check_init(loop, &state_->after_poll);
    // A timer fires only after a poll that began once it was due, so a starved process reads the replies that
    // have arrived before it calls them late.
    uv_check_start(&state_->after_poll,
                   [](uv_check_t* handle) { owner(handle).run_timers(owner(handle).state_->poll_began); });
}

Loop::~Loop() {
    // Tasks may own streams, which close their handles as they go.
    state_->inbox.clear();
    state_->posted.clear();
    state_->before_waiting.clear();
    uv_walk(
        &state_->loop,
        [](uv_handle_t* handle, void*) {
            if (uv_is_closing(handle) == 0) uv_close(handle, nullptr);
        },
        nullptr);
    while (uv_loop_close(&state_->loop) != 0) uv_run(&state_->loop, UV_RUN_ONCE);
}

void Loop::run() {
    // OpenSSL writes with write(), which raises SIGPIPE, and a library must not change the process's handlers.
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

    current_loop = this;
    uv_run(&state_->loop, UV_RUN_DEFAULT);
    current_loop = nullptr;
}

void Loop::prepare() {
    auto& state = *state_;
    while (!state.posted.empty() || !state.before_waiting.empty()) {
        run_all(state.posted.empty() ? state.before_waiting : state.posted, state.running);
    }
    const auto due = next_timer();
    if (!due) return;
    state.poll_began = now();
    const auto wait = std::max(std::chrono::ceil<Millis>(*due - state.poll_began), 0ms);
    uv_timer_start(&state.alarm, [](uv_timer_t*) {}, static_cast<std::uint64_t>(wait.count()), 0);
}

void Loop::stop() {
    post([this] { uv_stop(&state_->loop); });
}

Millis Loop::unix_time() const {
    return to_millis(std::chrono::system_clock::now().time_since_epoch());
}

void Loop::post(Task task) {
    if (is_current()) {
        state_->posted.push_back(std::move(task));
        return;
    }
    // The bell is rung under the lock: once the task has run, the loop may be destroyed.
    const std::lock_guard lock(state_->inbox_mutex);
    state_->inbox.push_back(std::move(task));
    if (state_->inbox.size() == 1) uv_async_send(&state_->doorbell);
}

void Loop::before_waiting(Task task) {
    state_->before_waiting.push_back(std::move(task));
}

void Loop::on_signal(int signal, Task task) {
    auto& watcher = state_->signals.emplace_back();
    watcher.task = std::move(task);
    uv_signal_init(&state_->loop, &watcher.handle);
    watcher.handle.data = &watcher.task;
    uv_signal_start(&watcher.handle, [](uv_signal_t* handle, int) { (*static_cast<Task*>(handle->data))(); }, signal);
}

bool Loop::is_current() const {
    return current_loop == this;
}

uv_loop_s* Loop::native() {
    return &state_->loop;
}

LoopThread::LoopThread(const std::string& name) : thread_([this] { loop_.run(); }) {
    pthread_setname_np(thread_.native_handle(), name.substr(0, 15).c_str());
}

LoopThread::~LoopThread() {
    loop_.stop();
    thread_.join();
}

void LoopThread::call(const Task& task) {
    if (loop_.is_current()) {
        task();
        return;
    }
    // The exception is handed over whole, not shared through the future: TSan cannot see libstdc++ count its owners.
    std::exception_ptr thrown;
    const auto ended = std::make_shared<std::promise<void>>();
    const auto end = ended->get_future();
    loop_.post([&task, &thrown, ended] {
        try {
            task();
        } catch (...) {
            thrown = std::current_exception();
        }
        ended->set_value();
    });
    end.wait();
    if (thrown) std::rethrow_exception(thrown);
}

}  // namespace snowshed::net
