// Gives the target FUZZ_TARGET to libFuzzer. With --prepare it writes the target's seeds into ./corpus, and its
// dictionary as ./words, and ends.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "fuzz/target.hpp"

namespace {

constexpr const auto& target = snowshed::fuzz::FUZZ_TARGET;
constexpr int cpu_seconds_an_input = 2;

void save(const std::string& path, const std::string& bytes) {
    auto* const file = std::fopen(path.c_str(), "wb");
    if (file != nullptr && std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size() && std::fclose(file) == 0)
        return;
    std::perror(path.c_str());
    std::_Exit(1);
}

void prepare() {
    int count = 0;
    for (const auto& seed : target.seeds()) save("corpus/seed-" + std::to_string(++count), seed);
    std::string lines;
    for (const auto& word : dictionary(target)) {
        constexpr std::string_view digits = "0123456789abcdef";
        lines += '"';
        for (const unsigned char byte : word) lines += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
        lines += "\"\n";
    }
    save("words", lines);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's own signatures
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
    if (*count == 2 && std::string_view((*arguments)[1]) == "--prepare") {
        prepare();
        std::_Exit(0);
    }
    std::signal(SIGPROF, [](int) { std::abort(); });  // upon which libFuzzer saves the input
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    run_within(cpu_seconds_an_input, target, {reinterpret_cast<const char*>(data), size});
    return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
