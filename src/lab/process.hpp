#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"

namespace snowshed::lab {

using Arguments = std::vector<std::string>;

struct Account {
    uid_t user;
    gid_t group;
};

struct Launch {
    Arguments command;               ///< The program is looked for on PATH and in /usr/sbin.
    std::string log;                 ///< Its output is appended to this file.
    std::optional<Account> account;  ///< Only root may give one.
};

/// A child process. It is killed by the destructor, and by the kernel when this process ends in any way.
class Process {
public:
    explicit Process(Launch launch);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { kill(); }

    [[nodiscard]] pid_t id() const { return id_; }
    [[nodiscard]] bool running() { return !reap(false); }
    void signal(int number);
    /// SIGKILL; returns once it has gone.
    void kill();
    /// SIGSTOP; returns once it has stopped.
    void freeze();
    void thaw();
    /// Its exit status, or 128 plus the signal that ended it.
    int wait();
    /// Throws, quoting the end of the log, if it has ended.
    void expect_running();
    /// Throws likewise if it ends, or a minute passes, before `ready` is true.
    void wait_until(const std::function<bool()>& ready);

    /// Runs a program to its end, and throws unless it succeeds.
    static void run(Launch launch);

private:
    bool reap(bool block);
    [[noreturn]] void give_up(std::string_view what) const;

    Launch launch_;
    pid_t id_ = -1;
    std::optional<int> status_;
};

/// User and system time so far, of all a process's threads.
[[nodiscard]] Duration cpu_time_of(pid_t process);
/// How much of a process lies in memory.
[[nodiscard]] std::size_t resident_bytes_of(pid_t process);

}  // namespace snowshed::lab
