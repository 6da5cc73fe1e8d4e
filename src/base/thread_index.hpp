#pragma once

namespace snowshed {

inline constexpr unsigned most_threads = 1U << 17U;

namespace detail {
inline constexpr unsigned no_thread_index = ~0U;
inline thread_local unsigned current_thread_index = no_thread_index;
unsigned take_thread_index();
}  // namespace detail

/// A small number that no other living thread has. It is reused once its thread has ended.
[[nodiscard]] inline unsigned thread_index() {
    const auto index = detail::current_thread_index;
    return index != detail::no_thread_index ? index : detail::take_thread_index();
}

/// Above every index given out so far.
[[nodiscard]] unsigned thread_index_bound();

}  // namespace snowshed
