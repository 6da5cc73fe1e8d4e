#include "fuzz/target.hpp"

#include <fmt/core.h>
#include <sys/time.h>

#include <stdexcept>

#include "base/text.hpp"
#include "fuzz/input.hpp"

namespace snowshed::fuzz {

void report(const char* property, const std::source_location& where) {
    throw std::logic_error(fmt::format("{}:{}: it is not so that {}", where.file_name(), where.line(), property));
}

void require_printable(std::string_view message, std::source_location where) {
    require(!message.empty() && printable(message) == message, "the message is safe to print", where);
}

Texts dictionary(const Target& target) {
    Texts words{std::string(Input::mark), " "};
    for (auto rest = target.words; !rest.empty();) {
        words.emplace_back(rest.substr(0, rest.find(' ')));
        rest.remove_prefix(std::min(words.back().size() + 1, rest.size()));
    }
    return words;
}

void run_within(int cpu_seconds, const Target& target, std::string_view bytes) {
    const itimerval limit{.it_value = {.tv_sec = cpu_seconds}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    target.run(bytes);
    const itimerval none{};
    setitimer(ITIMER_PROF, &none, nullptr);
}

}  // namespace snowshed::fuzz
