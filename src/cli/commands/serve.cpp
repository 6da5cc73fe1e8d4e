#include <csignal>

#include "base/log.hpp"
#include "cli/commands/command.hpp"
#include "cli/daemon/daemon.hpp"

namespace snowshed::cli {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    return set;
}

Expected<Exit> serve(const Arguments& arguments) {
    const auto file = arguments.text("config");
    // Blocked before any thread starts, so that only `sigwait` gets them.
    const auto signals = set_of({SIGTERM, SIGINT, SIGHUP});
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    auto config = load_config(file);
    if (!config) return Exit::fault;
    for (const auto& warning : config->warnings) log::warning("{}", to_string(warning, file));
    auto daemon = Daemon::start(std::move(*config));
    if (!daemon) return fail(Fault::system, "{}", to_string(daemon.error(), file));

    for (int number = 0; sigwait(&signals, &number) == 0 && number == SIGHUP;) (*daemon)->reload();
    const auto impatience = set_of({SIGINT});  // Ctrl-C now ends the program at once
    pthread_sigmask(SIG_UNBLOCK, &impatience, nullptr);
    (*daemon)->drain();
    daemon->reset();
    log::info("stopped");
    return Exit::success;
}

}  // namespace

Command serve_command() {
    return {"serve", "Run the daemon until SIGTERM or SIGINT; SIGHUP reloads", {config_option}, serve};
}

}  // namespace snowshed::cli
