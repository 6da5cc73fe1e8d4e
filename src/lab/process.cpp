#include "lab/process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "lab/scratch.hpp"
#include "net/loop.hpp"

namespace snowshed::lab {
namespace {

std::string find_program(const std::string& name) {
    if (name.find('/') != std::string::npos) return name;
    const char* const path = std::getenv("PATH");
    std::istringstream folders(fmt::format("{}:/usr/sbin", path != nullptr ? path : "/usr/bin"));
    for (std::string folder; std::getline(folders, folder, ':');) {
        auto candidate = fmt::format("{}/{}", folder, name);
        if (access(candidate.c_str(), X_OK) == 0) return candidate;
    }
    throw std::runtime_error(fmt::format("{} is not installed, or not on PATH", name));
}

// The kernel sends the death signal when the thread that forked ends, so that thread must never end.
net::LoopThread& parent_thread() {
    static auto* const thread = new net::LoopThread("lab");
    return *thread;
}

// Only async-signal-safe calls: other threads' locks were copied in whatever state they were.
[[noreturn]] void become(const char* program, char* const* arguments, const Launch& launch, pid_t parent) {
    const int log = open(launch.log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    setpgid(0, 0);  // Ctrl-C is for the parent to act on
    const auto& account = launch.account;
    if (account &&
        (setgroups(0, nullptr) != 0 || setgid(account->group) != 0 || setuid(account->user) != 0 || chdir("/") != 0)) {
        _exit(126);
    }
    // After the change of user, which clears it.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) execv(program, arguments);
    _exit(127);
}

}  // namespace

Process::Process(Launch launch) : launch_(std::move(launch)) {
    const auto program = find_program(launch_.command.at(0));
    std::vector<char*> arguments;
    arguments.reserve(launch_.command.size() + 1);
    for (auto& argument : launch_.command) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    parent_thread().call([&] {
        const pid_t parent = getpid();
        id_ = fork();
        if (id_ == 0) become(program.c_str(), arguments.data(), launch_, parent);
        if (id_ < 0) throw std::runtime_error(fmt::format("cannot start {}: {}", program, system_message(errno)));
    });
}

void Process::signal(int number) {
    if (!status_) ::kill(id_, number);
}

void Process::kill() {
    signal(SIGKILL);
    wait();
}

void Process::freeze() {
    if (status_) return;
    signal(SIGSTOP);
    siginfo_t change{};
    waitid(P_PID, static_cast<id_t>(id_), &change, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::thaw() {
    signal(SIGCONT);
}

int Process::wait() {
    reap(true);
    return *status_;
}

bool Process::reap(bool block) {
    while (!status_) {
        int status = 0;
        const pid_t ended = waitpid(id_, &status, block ? 0 : WNOHANG);
        if (ended == 0) return false;
        if (ended < 0 && errno == EINTR) continue;
        status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return true;
}

void Process::wait_until(const std::function<bool()>& ready) {
    if (!eventually([&] { return !running() || ready(); }, 60s)) give_up("did not become ready");
    expect_running();
}

void Process::expect_running() {
    if (!running()) give_up(fmt::format("ended with status {}", *status_));
}

void Process::run(Launch launch) {
    Process process(std::move(launch));
    if (const int status = process.wait(); status != 0) process.give_up(fmt::format("ended with status {}", status));
}

void Process::give_up(std::string_view what) const {
    constexpr std::size_t quoted = 2000;
    std::ostringstream whole;
    whole << std::ifstream(launch_.log).rdbuf();
    const auto log = whole.str();
    throw std::runtime_error(
        fmt::format("{} {}:\n{}", launch_.command[0], what, log.substr(log.size() - std::min(log.size(), quoted))));
}

Duration cpu_time_of(pid_t process) {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0) {
        throw std::runtime_error(fmt::format("process {} has gone", process));
    }
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

std::size_t resident_bytes_of(pid_t process) {
    std::size_t mapped_pages = 0;
    std::size_t resident_pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", process)) >> mapped_pages >> resident_pages;
    return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace snowshed::lab
