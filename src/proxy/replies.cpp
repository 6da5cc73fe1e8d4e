#include "proxy/replies.hpp"

#include <bit>

namespace snowshed::proxy {
namespace {

// High, because many clients write a whole pipeline before they read any of it.
constexpr std::size_t most_unsent_bytes = std::size_t{64} << 20U;
// High, because the fill that a parked read waits for may lie behind many more reads.
constexpr std::size_t most_slots = 100'000;
constexpr int most_in_redis = 2048;

}  // namespace

std::string& Replies::out_behind() {
    if (mode_ != Mode::on) {
        discarded_.clear();
        return discarded_;
    }
    if (!slots_.back().is_ready || slots_.back().rare) add_slot().is_ready = true;
    return slots_.back().reply;
}

Replies::Slot& Replies::add_slot() {
    if (!slots_.empty()) held_bytes_ += slots_.back().reply.size();
    return slots_.emplace_back();
}

Replies::Serial Replies::reserve(Effects effects) {
    auto& slot = add_slot();
    slot.effects = effects;
    slot.is_silent = mode_ != Mode::on;
    count(effects, 1);
    return first_ + slots_.size() - 1;
}

void Replies::count(Effects effects, int change) {
    for (unsigned left = effects; left != 0; left &= left - 1) {
        const auto bit = static_cast<unsigned>(std::countr_zero(left));
        const bool any = (counts_[bit] += change) > 0;
        under_way_ = static_cast<Effects>(any ? under_way_ | 1U << bit : under_way_ & ~(1U << bit));
    }
}

void Replies::complete(Serial serial, std::string_view reply) {
    auto& slot = serial == first_ ? slots_.front() : slots_[serial - first_];
    count(slot.effects, -1);
    slot.is_ready = true;
    if (slot.is_silent) reply = {};
    if (serial == first_) {
        stream_.output().append(reply);
        flush();
    } else {
        slot.reply = reply;
        if (&slot != &slots_.back()) held_bytes_ += reply.size();
    }
    on_progress_();
}

void Replies::flush() {
    first_is_parked_ = false;
    for (; !slots_.empty() && slots_.front().is_ready; slots_.pop_front(), ++first_) {
        const auto& slot = slots_.front();
        if (!slot.reply.empty()) stream_.output().append(slot.reply);
        if (slot.rare) stream_.output().append(slot.rare->trailer);
        if (slots_.size() > 1) held_bytes_ -= slot.reply.size();
    }
    if (slots_.empty() || !slots_.front().rare) return;
    if (const auto task = std::exchange(slots_.front().rare->on_first, {})) task();
}

Replies::Rare& Replies::rare_of(Serial serial) {
    auto& rare = slots_[serial - first_].rare;
    if (!rare) rare = std::make_unique<Rare>();
    return *rare;
}

void Replies::send_after(Serial serial, std::string_view frame) {
    (serial < first_ ? stream_.output() : rare_of(serial).trailer).append(frame);
}

void Replies::when_first(Serial serial, Task task) {
    if (serial == first_) return task();
    rare_of(serial).on_first = std::move(task);
}

void Replies::park(Serial serial) {
    if (serial != first_) return;
    first_is_parked_ = true;
    on_progress_();
}

bool Replies::is_full() const {
    if (slots_.empty()) return stream_.unsent() > most_unsent_bytes;
    return stream_.unsent() + held_bytes_ + slots_.back().reply.size() > most_unsent_bytes ||
           slots_.size() >= most_slots || counts_[std::countr_zero(effect::on_shared)] >= most_in_redis;
}

}  // namespace snowshed::proxy
