#include <atomic>
#include <iostream>
#include <snowshed/shield.hpp>

void print_squares(const char* redis, const char* state_dir) {
    std::atomic<int> loads = 0;
    snowshed::Shield shield({.redis = redis, .state_dir = state_dir});
    auto squares = shield.cache<int, int>("square:{}", shield.origin("maths", {}), {.ttl = std::chrono::minutes(5)},
                                          [&](int number) {
                                              ++loads;
                                              return number * number;
                                          });
    std::cout << *squares.get(12) << ' ' << *squares.get(12) << " loads " << loads << '\n';
}
